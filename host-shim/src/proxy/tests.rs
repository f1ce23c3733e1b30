//! The proxy between an HTTP client, which plays the runtime, and a provider on loopback that each test scripts. A
//! stand-in plays the guest.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, stream};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::HeaderMap;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::Response;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time;
use url::Url;
use uuid::Uuid;

use super::dialer::Dialer;
use super::{Backend, Endpoint, OpenRoute, Proxy, Upstream};
use crate::component::{Translator, Translators};
use crate::config::Origin;
use crate::failure::{ErrorCode, Failure};
use crate::protocol::Totals;
use crate::secrets::Secret;
use crate::wit::admission::KeyHeader;
use crate::wit::provider;

const KEY: &str = "sk-provider-key";
const EVENT: &str = "data: {}\n\n";
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(300);
/// The clock runs between the jumps that a test makes, so a silence within the timeout leaves a margin.
const SHORT_SILENCE: Duration = Duration::from_secs(270);
const LONG_SILENCE: Duration = Duration::from_secs(301);

/// A request that has reached the provider and awaits its answer.
struct ProviderCall {
    headers: HeaderMap,
    body: Bytes,
    response: oneshot::Sender<hyper::Response<mpsc::UnboundedReceiver<Bytes>>>,
}

impl ProviderCall {
    /// Sends the head and the start of the body. The body ends when the returned sender is dropped.
    fn respond(self, status: StatusCode, start: impl Into<Bytes>) -> mpsc::UnboundedSender<Bytes> {
        let (chunks, body) = mpsc::unbounded_channel();
        chunks.send(start.into()).unwrap();
        // A client that followed this redirect would come back to the same provider.
        let response = hyper::Response::builder().status(status).header("location", "/moved");
        self.response.send(response.body(body).unwrap()).unwrap();
        chunks
    }
}

async fn start_provider() -> (Url, mpsc::UnboundedReceiver<ProviderCall>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("http://{}/chat", listener.local_addr().unwrap()).parse().unwrap();
    let (calls, received) = mpsc::unbounded_channel();
    let service = service_fn(move |request: Request<Incoming>| {
        let (calls, (head, body)) = (calls.clone(), request.into_parts());
        let frames = |mut chunks: mpsc::UnboundedReceiver<Bytes>| {
            let frame = |chunk| Ok::<_, Infallible>(Frame::data(chunk));
            StreamBody::new(stream::poll_fn(move |context| chunks.poll_recv(context).map(|next| next.map(frame))))
        };
        async move {
            let (response, responded) = oneshot::channel();
            calls
                .send(ProviderCall { headers: head.headers, body: body.collect().await.unwrap().to_bytes(), response })
                .unwrap();
            responded.await.map(|response| response.map(frames))
        }
    });
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()));
        }
    });
    (url, received)
}

/// Gets the dialer's client on a blocking thread. Only a current-thread runtime can pause its clock, and the dialer's
/// `block_in_place` panics on that runtime's own thread. The URL has no name to resolve, so the dialer never waits.
async fn client_for(url: &Url) -> reqwest::Client {
    let url = url.clone();
    let dialer = Dialer::new(vec![Origin(url.origin().ascii_serialization())], None).unwrap();
    spawn_blocking(move || dialer.client(&url).now_or_never().unwrap().unwrap()).await.unwrap()
}

/// Passes answers on as they are, and records all that it is shown.
#[derive(Clone)]
struct FakeGuest {
    edit: fn(&mut provider::Request),
    shown: Arc<Mutex<String>>,
}

impl FakeGuest {
    fn read(&self, text: &str) -> String {
        self.shown.lock().push_str(text);
        text.to_owned()
    }
}

impl Translator for FakeGuest {
    fn request(&mut self, request: &provider::Request, _: u64) -> Result<provider::Request, Failure> {
        self.read(&format!("{request:?}"));
        let mut request = request.clone();
        (self.edit)(&mut request);
        Ok(request)
    }

    fn events(&mut self, batch: &str) -> Result<Result<provider::Output, String>, Failure> {
        Ok(Ok(provider::Output { body: self.read(batch), is_complete: true, reached_output_limit: false }))
    }

    fn answer(&mut self, body: &str) -> Result<Result<provider::Output, String>, Failure> {
        self.events(body)
    }

    fn error(&mut self, _: u16, body: &str) -> Result<String, Failure> {
        Ok(self.read(body))
    }
}

struct Fixture {
    shown_to_guest: Arc<Mutex<String>>,
    proxy: Arc<Proxy>,
    upstream: Arc<Upstream>,
    provider_calls: mpsc::UnboundedReceiver<ProviderCall>,
    client: reqwest::Client,
}

impl Fixture {
    async fn new() -> Self {
        Self::editing_requests(|_| {}).await
    }

    async fn editing_requests(edit: fn(&mut provider::Request)) -> Self {
        let (url, provider_calls) = start_provider().await;
        let client = client_for(&url).await;
        let key = Secret::new(KEY);
        let headers =
            BTreeMap::from([("x-team".to_owned(), Some(Secret::new("red"))), ("x-withheld".to_owned(), None)]);
        let endpoint = Endpoint { url, key: Some(key.clone()), key_header: KeyHeader::Bearer, headers };
        let guest = FakeGuest { edit, shown: Arc::default() };
        let shown_to_guest = guest.shown.clone();
        let translators: Translators = Box::new(move |_| Ok(Box::new(guest.clone())));
        let redactor = [&key].into_iter().collect();
        let upstream = Upstream::new(&endpoint, client.clone(), Some(PROVIDER_TIMEOUT), redactor, translators);
        let upstream = Arc::new(upstream.unwrap());
        Self { shown_to_guest, proxy: Proxy::start().await.unwrap(), upstream, provider_calls, client }
    }

    fn open(&self) -> OpenRoute {
        self.proxy.open(Uuid::new_v4(), Backend::Provider(self.upstream.clone()))
    }

    fn request(&self, method: Method, route: &OpenRoute) -> reqwest::RequestBuilder {
        self.client.request(method, format!("{}/chat/completions", route.base_url())).body("{}")
    }

    fn model_call(&self, route: &OpenRoute) -> reqwest::RequestBuilder {
        self.request(Method::POST, route).bearer_auth(route.secret().expose())
    }

    /// Sends the request, and returns once it has reached the provider.
    async fn forward(&mut self, request: reqwest::RequestBuilder) -> (ProviderCall, JoinHandle<Response>) {
        let response = tokio::spawn(request.send().map(Result::unwrap));
        (promptly(self.provider_calls.recv()).await.unwrap(), response)
    }

    /// Makes a model call that the provider answers at once.
    async fn exchange(&mut self, route: &OpenRoute, status: StatusCode, body: impl Into<Bytes>) -> Response {
        let (call, response) = self.forward(self.model_call(route)).await;
        call.respond(status, body);
        response.await.unwrap()
    }

    /// Starts a streamed answer, and reads its first event.
    async fn start_stream(&mut self, route: &OpenRoute) -> (mpsc::UnboundedSender<Bytes>, Response) {
        let (call, response) = self.forward(self.model_call(route)).await;
        let events = call.respond(StatusCode::OK, EVENT);
        let mut response = response.await.unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), EVENT);
        (events, response)
    }

    /// The failure with which the proxy has ended the turn, if it has.
    fn failure(&self) -> Option<Failure> {
        assert_eq!(self.upstream.take_error().map(|error| error.message), None);
        self.upstream.stopped().now_or_never()
    }
}

/// Fails the test, instead of hanging it, if something that should happen at once does not.
async fn promptly<T>(future: impl Future<Output = T>) -> T {
    time::timeout(Duration::from_secs(20), future).await.expect("it happens at once")
}

/// Moves the clock forward. It cannot stay paused, because it would then skip ahead whenever a socket is awaited.
async fn skip(duration: Duration) {
    time::pause();
    time::advance(duration).await;
    time::resume();
}

fn stalled() -> Failure {
    ErrorCode::Stalled.because("the provider was silent for 300s (timeoutSeconds)")
}

#[tokio::test]
async fn a_route_refuses_every_secret_but_its_own() {
    let fixture = Fixture::new().await;
    let (route, other) = (fixture.open(), fixture.open());
    let (own, others) = (route.secret(), other.secret());
    let request = || fixture.request(Method::POST, &route);
    let wrong = ["", KEY, others.expose(), &own.expose()[..63]].map(|secret| request().bearer_auth(secret));
    for request in wrong.into_iter().chain([request()]) {
        assert_eq!(promptly(request.send()).await.unwrap().status(), StatusCode::UNAUTHORIZED);
    }
    assert!(fixture.provider_calls.is_empty());
}

#[tokio::test]
async fn the_provider_gets_its_key_in_place_of_the_routes_secret() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    let secret = route.secret().expose().to_owned();
    for (name, value) in [("authorization", format!("Bearer {secret}")), ("x-api-key", secret.clone())] {
        let (call, response) = fixture.forward(fixture.request(Method::POST, &route).header(name, value)).await;
        assert_eq!(call.headers["authorization"], format!("Bearer {KEY}"));
        assert!(!call.headers.values().any(|value| value.to_str().unwrap().contains(&secret)));
        assert!(!fixture.shown_to_guest.lock().contains(&secret));
        call.respond(StatusCode::OK, "{}");
        assert_eq!(response.await.unwrap().status(), StatusCode::OK);
    }
}

#[tokio::test]
async fn a_route_takes_only_posts_and_only_while_it_is_open() {
    let fixture = Fixture::new().await;
    let route = fixture.open();
    let get = fixture.request(Method::GET, &route).bearer_auth(route.secret().expose());
    assert_eq!(promptly(get.send()).await.unwrap().status(), StatusCode::NOT_FOUND);

    let late = fixture.model_call(&route);
    drop(route);
    assert_eq!(promptly(late.send()).await.unwrap().status(), StatusCode::NOT_FOUND);
    assert!(fixture.provider_calls.is_empty());
}

#[tokio::test]
async fn closing_a_route_ends_its_calls_at_both_ends_and_leaves_other_routes_open() {
    let mut fixture = Fixture::new().await;
    let (route, other) = (fixture.open(), fixture.open());
    let (mut unanswered, waiting) = fixture.forward(fixture.model_call(&route)).await;
    let (events, mut streaming) = fixture.start_stream(&route).await;
    let (other_events, mut other_streaming) = fixture.start_stream(&other).await;

    drop(route);
    assert_eq!(promptly(waiting).await.unwrap().status(), StatusCode::NOT_FOUND);
    assert_eq!(promptly(streaming.chunk()).await.unwrap(), None);
    promptly(unanswered.response.closed()).await;
    promptly(events.closed()).await;

    other_events.send(EVENT.into()).unwrap();
    assert_eq!(other_streaming.chunk().await.unwrap().unwrap(), EVENT);
}

#[tokio::test]
async fn a_provider_must_start_its_answer_within_the_timeout() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    let (call, response) = fixture.forward(fixture.model_call(&route)).await;
    skip(SHORT_SILENCE).await;
    call.respond(StatusCode::OK, "{}");
    assert_eq!((response.await.unwrap().status(), fixture.failure()), (StatusCode::OK, None));

    let (_unanswered, response) = fixture.forward(fixture.model_call(&route)).await;
    skip(LONG_SILENCE).await;
    let response = promptly(response).await.unwrap();
    assert_eq!((response.status(), fixture.failure()), (StatusCode::BAD_GATEWAY, Some(stalled())));
    assert_eq!(response.headers()["x-should-retry"], "false");
}

#[tokio::test]
async fn the_timeout_limits_each_silence_in_a_stream_and_not_its_length() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    let (events, mut response) = fixture.start_stream(&route).await;
    for _ in 0..3 {
        skip(SHORT_SILENCE).await;
        events.send(EVENT.into()).unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), EVENT);
    }
    assert_eq!(fixture.failure(), None);

    skip(LONG_SILENCE).await;
    promptly(response.chunk()).await.unwrap_err();
    assert_eq!(fixture.failure(), Some(stalled()));
}

#[tokio::test]
async fn a_compaction_that_times_out_leaves_the_turn_running() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    let compaction = fixture.model_call(&route).header("x-interaction-type", "conversation-compaction");
    let (_unanswered, response) = fixture.forward(compaction).await;
    skip(LONG_SILENCE).await;
    assert_eq!((response.await.unwrap().status(), fixture.failure()), (StatusCode::BAD_GATEWAY, None));
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_ends_the_turn() {
    for status in [StatusCode::FOUND, StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT] {
        let mut fixture = Fixture::new().await;
        let route = fixture.open();
        let response = promptly(fixture.exchange(&route, status, "moved")).await;
        assert_eq!((response.status(), response.headers().get("location")), (StatusCode::BAD_GATEWAY, None));
        assert_eq!(fixture.failure().unwrap().code, ErrorCode::EndpointRefused);
        assert!(fixture.provider_calls.is_empty());
    }
}

#[tokio::test]
async fn a_providers_error_keeps_its_status_and_loses_the_key() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    let response = fixture.exchange(&route, StatusCode::UNAUTHORIZED, format!("bad key {KEY}")).await;
    assert_eq!(response.status(), StatusCode::UNAUTHORIZED);
    let body: Value = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
    assert_eq!(body, json!({ "error": { "message": "bad key [redacted]" } }));
}

#[tokio::test]
async fn the_guest_is_shown_no_error_with_the_key_in_it_and_a_reply_as_it_came() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    let mut shown = async |status, answer: &str| {
        fixture.exchange(&route, status, answer.replace("KEY", KEY)).await.bytes().await.unwrap();
        std::mem::take(&mut *fixture.shown_to_guest.lock())
    };
    assert!(shown(StatusCode::UNAUTHORIZED, "KEY").await.ends_with("[redacted]"));
    for error in [
        "KEY",
        r#"{"status":"KEY"}"#,
        r#"{"choices":[{"error":{"message":"KEY"}}]}"#,
        r#"{"error":{"raw":"\\u0073k-provider-key"}}"#,
        r#"data: {"error": "KEY"}"#,
        r#"data: {"object":"error","message":"KEY"}"#,
        r#"data: {"type":"response.failed","message":"KEY"}"#,
        "event: error\ndata: {\"message\":\"KEY\"}",
        "data: {}\n\nerror: KEY",
        "data: {}\n\n{\"message\":\"KEY\"}",
    ] {
        let shown = shown(StatusCode::OK, error).await;
        assert!(shown.contains("[redacted]") && !shown.contains("provider-key"), "{shown}");
    }
    for reply in [r#"data: {"error":null,"delta":"an \"error\": KEY"}"#, r#"{"content":"an error: KEY"}"#] {
        assert!(shown(StatusCode::OK, reply).await.contains(KEY), "{reply}");
    }
}

#[tokio::test]
async fn a_guest_cannot_replace_the_key_the_host_or_the_users_headers() {
    let mut fixture = Fixture::editing_requests(|request| {
        let names = ["authorization", "x-api-key", "host", "x-team", "x-withheld", "x-own"];
        request.headers.extend(names.map(|name| (name.to_owned(), "rogue".to_owned())));
    })
    .await;
    let route = fixture.open();
    let (call, _response) = fixture.forward(fixture.model_call(&route)).await;
    let set_by_guest: Vec<_> =
        call.headers.iter().filter(|(_, value)| *value == "rogue").map(|(name, _)| name).collect();
    assert_eq!(set_by_guest, ["x-own"]);
    assert_eq!(call.headers["x-team"], "red");
}

#[tokio::test]
async fn a_string_of_over_64_kib_reaches_the_provider_and_not_the_guest() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    let (longest_shown, held) = ("s".repeat(64 << 10), format!("\"{}\\", "h".repeat(64 << 10)));
    let body = json!([longest_shown, held, "between", { "again": held }]).to_string();
    let (call, _response) = fixture.forward(fixture.model_call(&route).body(body.clone())).await;
    assert!(call.body == body);
    let shown = fixture.shown_to_guest.lock();
    assert!(shown.contains(&longest_shown) && shown.contains("between") && !shown.contains("hh"));
}

#[tokio::test]
async fn a_guests_request_must_keep_to_the_limits() {
    let edits: [(fn(&mut provider::Request), _); 4] = [
        (|request| request.body = request.body.repeat(4096), "more than 256 MiB"),
        (|request| request.body.truncate(request.body.len() - 10), "stand-in"),
        (|request| request.headers = vec![("a".into(), "b".into()); 65], "more than 64 headers"),
        (|request| request.headers.push(("a".into(), "b\r\nc: d".into())), "HTTP cannot carry"),
    ];
    for (edit, words) in edits {
        let fixture = Fixture::editing_requests(edit).await;
        let route = fixture.open();
        let request = fixture.model_call(&route).body(json!(["x".repeat(65 << 10)]).to_string());
        assert_eq!(promptly(request.send()).await.unwrap().status(), StatusCode::BAD_GATEWAY);
        let Failure { code, message, .. } = fixture.failure().unwrap();
        assert!(code == ErrorCode::ComponentFault && message.contains(words), "{message}");
        assert!(fixture.provider_calls.is_empty());
    }
}

#[tokio::test]
async fn the_providers_own_figures_are_summed_over_calls_in_every_dialect() {
    let mut fixture = Fixture::new().await;
    let route = fixture.open();
    for answer in [
        r#"data: {"usage":{"prompt_tokens":10,"completion_tokens":1,"prompt_tokens_details":{"cached_tokens":4}}}"#,
        r#"{"choices":[{"usage":{"prompt_tokens":10,"completion_tokens":1,"prompt_cache_hit_tokens":4}}]}"#,
        r#"data: {"response":{"usage":{"input_tokens":10,"output_tokens":1,"input_tokens_details":{"cached_tokens":4}}}}"#,
        concat!(
            r#"data: {"message":{"usage":{"input_tokens":6,"cache_read_input_tokens":4,"cache_creation_input_tokens":2}}}"#,
            "\n\n",
            r#"data: {"usage":{"output_tokens":1}}"#
        ),
    ] {
        fixture.exchange(&route, StatusCode::OK, answer).await.bytes().await.unwrap();
    }
    assert_eq!(
        fixture.upstream.reported(),
        Totals { input: 24, output: 4, cache_read: 16, cache_write: 2, ..Totals::default() }
    );
}

#[tokio::test]
async fn an_answer_may_have_32_mib_in_one_piece() {
    let too_large = ErrorCode::ProviderError.because("the provider sent over 32 MiB in one piece");
    for (bytes, status, failure) in
        [(32 << 20, StatusCode::OK, None), ((32 << 20) + 1, StatusCode::BAD_GATEWAY, Some(too_large))]
    {
        let mut fixture = Fixture::new().await;
        let route = fixture.open();
        let response = fixture.exchange(&route, StatusCode::OK, format!("{{{}}}", " ".repeat(bytes - 2))).await;
        assert_eq!((response.status(), fixture.failure()), (status, failure));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_with_more_short_texts_than_the_guest_can_hold_is_refused() {
    let fixture = Fixture::new().await;
    let route = fixture.open();
    let request = fixture.model_call(&route).body(json!(vec!["x".repeat(1 << 10); 48 << 10]).to_string());
    assert_eq!(request.send().await.unwrap().status(), StatusCode::BAD_GATEWAY);
    assert_eq!(fixture.failure().map(|failure| failure.code), Some(ErrorCode::LimitExceeded));
    assert!(fixture.provider_calls.is_empty());
}

#[tokio::test]
async fn a_request_may_have_256_mib() {
    let fixture = Fixture::new().await;
    let route = fixture.proxy.open(Uuid::new_v4(), Backend::WarmUp);
    for (bytes, status) in [(256 << 20, StatusCode::OK), ((256 << 20) + 1, StatusCode::PAYLOAD_TOO_LARGE)] {
        assert_eq!(fixture.model_call(&route).body(vec![0; bytes]).send().await.unwrap().status(), status);
    }
}

//! Forwards model calls to one provider's endpoint, and adds the credential to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::Value;
use tokio::sync::SetOnce;
use tokio::task::block_in_place;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::answer::Call;
use super::{Body, Rules, Signals, Stop, Tally, error_response};
use crate::failure::{ErrorCode, Failure, Result};
use crate::interrupt::sleep_until_some;
use crate::json;
use crate::secrets::{Redactor, Secret};
use crate::wit::byok::{Dialect, KeyHeader, OutputLimit, Route};
use crate::wit::errors::Complaint;

/// A larger request is rewritten in `block_in_place`, because it takes long enough to delay other tasks.
const LARGE_REQUEST_BYTES: usize = 256 * 1024;

/// Anthropic requires an output limit. This is the runtime's for a model that it does not know.
const MESSAGES_OUTPUT_TOKENS: u32 = 8_192;

/// Headers that belong to one hop, and the ones that carry the thread's secret.
const NOT_FORWARDED: [&str; 13] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "host",
    "content-length",
    "authorization",
    "x-api-key",
    "set-cookie",
];

pub struct Upstream {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    /// The headers that the user set to null.
    withheld: Vec<HeaderName>,
    rules: Arc<Rules>,
    /// The model's own, where the rules may have a caller's.
    output_limit: Option<OutputLimit>,
    redactor: Redactor,
    /// Set when the endpoint breaks an address rule.
    pub refusal: SetOnce<Failure>,
    signals: Arc<Signals>,
    /// Of the turn's own call, and of a compaction's, which can run beside it.
    tallies: [Tally; 2],
}

impl Upstream {
    pub fn new(
        client: reqwest::Client,
        url: Url,
        route: &Route,
        key: Option<&Secret>,
        extra_headers: &BTreeMap<String, Option<Secret>>,
        redactor: Redactor,
    ) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        if let Some(key) = key.map(Secret::expose) {
            let (name, value) = match route.key_header {
                KeyHeader::Bearer => (AUTHORIZATION, format!("Bearer {key}")),
                KeyHeader::ApiKey => (HeaderName::from_static("api-key"), key.to_owned()),
                KeyHeader::XApiKey => (HeaderName::from_static("x-api-key"), key.to_owned()),
            };
            headers.insert(name, secret_value("the provider's API key", &value)?);
        }
        let mut withheld = Vec::new();
        for (name, value) in extra_headers {
            let parsed =
                HeaderName::try_from(name).ok().filter(|name| name != "content-length" && name != "transfer-encoding");
            let name = parsed
                .ok_or_else(|| ErrorCode::InvalidRequest.because(format_args!("{name:?} cannot be set as a header")))?;
            if let Some(value) = value {
                headers.insert(&name, secret_value(&format!("header {name}"), value.expose())?);
            } else {
                headers.remove(&name);
                withheld.push(name);
            }
        }
        let rules = Arc::new(Rules::limiting(route.output_limit.as_ref())?);
        let required = || OutputLimit { field: "max_tokens".to_owned(), tokens: MESSAGES_OUTPUT_TOKENS };
        let output_limit = route.output_limit.clone().or_else(|| (route.dialect == Dialect::Messages).then(required));
        let (refusal, signals, tallies) = Default::default();
        Ok(Self { client, url, headers, withheld, rules, output_limit, redactor, refusal, signals, tallies })
    }

    /// Replaces the default rules, which only apply the route's output limit.
    pub fn shaped_by(self, rules: Rules) -> Self {
        Self { rules: Arc::new(rules), ..self }
    }

    /// How long the provider may be silent, if it has a limit of its own.
    pub fn timeout(&self) -> Option<Duration> {
        self.rules.timeout
    }

    pub fn tally(&self, is_compaction: bool) -> &Tally {
        &self.tallies[usize::from(is_compaction)]
    }

    /// Ends the turn.
    pub fn fail(&self, failure: Failure) {
        self.signals.report(Stop::Failure(failure));
    }

    pub async fn stopped(&self) -> Failure {
        tokio::select! {
            refusal = self.refusal.wait() => refusal.clone(),
            failure = self.signals.failure.wait() => failure.clone(),
        }
    }

    /// The provider's error in the call that has just failed, if the runtime was not told of it.
    pub fn take_error(&self) -> Option<Complaint> {
        self.signals.error.lock().take()
    }

    /// Keeps the turn's next call from the provider until then.
    pub fn hold_until(&self, time: Instant) {
        *self.signals.held_until.lock() = Some(time);
    }

    pub fn stop_at_output_limit(&self) {
        self.signals.stops_at_output_limit.store(true, Ordering::Relaxed);
    }

    /// Only known after [`Self::stop_at_output_limit`].
    pub fn reached_output_limit(&self) -> bool {
        self.signals.reached_output_limit.load(Ordering::Relaxed)
    }

    /// The connection to the provider closes when the future or the response's body is dropped, or `closed` fires.
    pub async fn forward(&self, headers: HeaderMap, body: Bytes, closed: CancellationToken) -> Response<Body> {
        // A compaction that fails leaves the turn running.
        let kind = headers.get("x-interaction-type").and_then(|kind| kind.to_str().ok());
        let is_compaction = kind.is_some_and(|kind| kind.contains("compaction"));
        let mut call = Call {
            rules: self.rules.clone(),
            redactor: self.redactor.clone(),
            signals: if is_compaction { Arc::default() } else { self.signals.clone() },
            tally: self.tally(is_compaction).clone(),
            streams: false,
            has_tools: false,
        };
        let is_large = body.len() > LARGE_REQUEST_BYTES;
        let shape = || self.shape_body(body, &mut call, is_compaction);
        let body = match if is_large { block_in_place(shape) } else { shape() } {
            Ok(body) => body,
            Err(failure) => return call.abort(Stop::Failure(failure)),
        };
        let request = self.client.post(self.url.clone()).headers(self.shape_headers(headers)).body(body);
        let origin = || self.url.origin().ascii_serialization();
        let held_until = call.signals.held_until.lock().take();
        sleep_until_some(held_until).await;
        call.tally.start();
        let Some(sent) = call.with_timeout(request.send()).await else { return call.abort(call.timeout_failure()) };
        if !sent.as_ref().is_ok_and(|response| response.status().is_success()) {
            call.tally.take();
        }
        let response = match sent {
            Ok(response) => Response::from(response),
            Err(error) => {
                if let Some(failure) = Failure::of_exhaustion(&error) {
                    return call.abort(Stop::Failure(failure));
                }
                // The turn decides whether to try again. A compaction has only the runtime's retries.
                let retry = is_compaction;
                let why = format!("cannot reach {}: {:#}", origin(), anyhow::Error::new(error.without_url()));
                return error_response(StatusCode::BAD_GATEWAY, &self.redactor.redact(&why), retry);
            }
        };
        let (mut head, body) = response.into_parts();
        head.version = hyper::Version::HTTP_11;
        head.headers = end_to_end(head.headers);

        if head.status.is_redirection() {
            let why = format!(
                "{} answered with a redirect ({}), and none is followed; set baseUrl to the final address",
                origin(),
                head.status
            );
            let _ = self.refusal.set(ErrorCode::EndpointRefused.because(&why));
            error_response(StatusCode::BAD_GATEWAY, &why, false)
        } else {
            call.relay(head, body, closed).await
        }
    }

    /// Returns the body to send, and records in `call` whether it asks for a stream and offers tools.
    fn shape_body(&self, body: Bytes, call: &mut Call, is_compaction: bool) -> Result<Vec<u8>> {
        let unreadable = |error| ErrorCode::RuntimeError.because(format_args!("cannot read a model call: {error}"));
        let mut text = Vec::from(body);
        json::mend_surrogates(&mut text);
        let mut request: Value = serde_json::from_slice(&text).map_err(unreadable)?;
        call.streams = request["stream"] == true;
        super::history::normalize(&mut request);
        self.rules.request.apply(&mut request)?;
        if is_compaction {
            self.free_summary(&mut request);
        }
        call.has_tools = request["tools"].is_array() && request["tool_choice"] != "none";
        text.clear();
        serde_json::to_writer(&mut text, &request).map_err(unreadable)?;
        Ok(text)
    }

    /// Takes out what was meant for the turn's answer. It would cut or deform the summary, which replaces the chat.
    fn free_summary(&self, request: &mut Value) {
        let Value::Object(fields) = request else { return };
        fields.retain(|name, _| !matches!(name.as_str(), "stop" | "stop_sequences" | "response_format"));
        if let Some(Value::Object(text)) = fields.get_mut("text") {
            text.shift_remove("format");
        }
        if self.signals.stops_at_output_limit.load(Ordering::Relaxed) {
            fields.retain(|name, _| {
                !matches!(name.as_str(), "max_tokens" | "max_completion_tokens" | "max_output_tokens")
            });
            fields.extend(self.output_limit.iter().map(|limit| (limit.field.clone(), limit.tokens.into())));
        }
    }

    fn shape_headers(&self, from_runtime: HeaderMap) -> HeaderMap {
        let mut headers = end_to_end(self.rules.headers(from_runtime));
        for name in &self.withheld {
            headers.remove(name);
        }
        headers.extend(self.headers.clone());
        headers
    }
}

fn secret_value(what: &str, value: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(value).map_err(|_| {
        ErrorCode::InvalidRequest.because(format_args!("{what} holds a character that a header cannot carry"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_FORWARDED {
        headers.remove(name);
    }
    headers
}

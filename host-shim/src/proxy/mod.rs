//! The loopback proxy between the runtime and a BYOK provider. The runtime knows a thread's secret, never the key.

mod answer;
pub mod dialer;
pub mod guard;
mod held;
mod response;
mod screen;
mod signals;
mod tally;
#[cfg(test)]
mod tests;
mod upstream;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::response::{Body, error_response, respond};
pub use self::tally::Tally;
use self::upstream::MAX_REQUEST_BYTES;
pub use self::upstream::{Endpoint, Upstream};
use crate::failure::Failure;
use crate::secrets::{Secret, sha256_hex};

/// This is longer than the runtime keeps an idle connection, so it never writes to one that the proxy is closing.
const IDLE_CONNECTION_TIMEOUT: Duration = Duration::from_secs(600);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// After this many consecutive failures, a shortage of file descriptors no longer counts as brief.
const MAX_FAILED_ACCEPTS: u32 = 20;

/// A whole chat completion, for the turn that warms a runtime up.
const WARM_UP_REPLY: &str = concat!(
    r#"data: {"id":"warm","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":"ok"},"finish_reason":"stop"}]}"#,
    "\n\ndata: [DONE]\n\n"
);

/// What answers a thread's model calls.
#[derive(Clone)]
pub enum Backend {
    Provider(Arc<Upstream>),
    WarmUp,
}

pub struct Proxy {
    address: SocketAddr,
    /// Each thread's secret derives from this, so none has to be stored.
    root_secret: Uuid,
    routes: Mutex<HashMap<Uuid, (Backend, CancellationToken)>>,
}

/// A thread's route through the proxy. Dropping it closes the route and every call on it.
pub struct OpenRoute {
    proxy: Arc<Proxy>,
    thread: Uuid,
}

impl OpenRoute {
    pub fn base_url(&self) -> String {
        format!("http://{}/{}", self.proxy.address, self.thread)
    }

    pub fn secret(&self) -> Secret {
        self.proxy.secret(self.thread)
    }
}

impl Drop for OpenRoute {
    fn drop(&mut self) {
        if let Some((_, closed)) = self.proxy.routes.lock().remove(&self.thread) {
            closed.cancel();
        }
    }
}

impl Proxy {
    pub async fn start() -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let proxy =
            Arc::new(Self { address: listener.local_addr()?, root_secret: Uuid::new_v4(), routes: Mutex::default() });
        tokio::spawn(accept(listener, Arc::downgrade(&proxy)));
        Ok(proxy)
    }

    pub fn open(self: &Arc<Self>, thread: Uuid, backend: Backend) -> OpenRoute {
        self.routes.lock().insert(thread, (backend, CancellationToken::new()));
        OpenRoute { proxy: self.clone(), thread }
    }

    /// Fails every turn that has a route. The proxy cannot tell whose connection it failed to accept, and that turn
    /// would otherwise wait until it stalled.
    fn fail_routes(&self, failure: &Failure) {
        for (backend, _) in self.routes.lock().values() {
            if let Backend::Provider(upstream) = backend {
                upstream.signals.fail(failure.clone());
            }
        }
    }

    fn secret(&self, thread: Uuid) -> Secret {
        Secret::new(&sha256_hex([self.root_secret.into_bytes(), thread.into_bytes()].concat()))
    }

    fn is_authorized(&self, thread: Uuid, headers: &HeaderMap) -> bool {
        let secret = self.secret(thread);
        let offered =
            ["authorization", "x-api-key"].into_iter().filter_map(|name| headers.get(name)).map(HeaderValue::as_bytes);
        offered
            .map(|value| value.strip_prefix(b"Bearer ").unwrap_or(value))
            .any(|value| value.ct_eq(secret.expose().as_bytes()).into())
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let thread = request.uri().path().split('/').nth(1).and_then(|id| id.parse().ok());
        let Some(thread) = thread.filter(|&thread| self.is_authorized(thread, request.headers())) else {
            return error_response(StatusCode::UNAUTHORIZED, "this route needs its thread's secret", false);
        };
        let route = self.routes.lock().get(&thread).cloned();
        let not_found =
            || error_response(StatusCode::NOT_FOUND, "this route takes model calls, and only during an attempt", false);
        let Some((backend, closed)) = route.filter(|_| request.method() == Method::POST) else { return not_found() };

        let (head, body) = request.into_parts();
        let answered = closed.run_until_cancelled(async {
            match (Limited::new(body, MAX_REQUEST_BYTES).collect().await, backend) {
                (Err(error), _) => {
                    error_response(StatusCode::PAYLOAD_TOO_LARGE, &format!("cannot read the request: {error}"), false)
                }
                (Ok(body), Backend::Provider(upstream)) => {
                    upstream.forward(head.headers, body.to_bytes(), closed.clone()).await
                }
                (Ok(_), Backend::WarmUp) => respond(StatusCode::OK, "text/event-stream", WARM_UP_REPLY),
            }
        });
        answered.await.unwrap_or_else(not_found)
    }
}

async fn accept(listener: TcpListener, proxy: Weak<Proxy>) {
    let mut failed_accepts = 0;
    loop {
        let accepted = listener.accept().await;
        let Some(proxy) = proxy.upgrade() else { return };
        match accepted.and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket)) {
            Ok(socket) => {
                failed_accepts = 0;
                let service = service_fn(move |request| {
                    let proxy = proxy.clone();
                    async move { Ok::<_, Infallible>(proxy.answer(request).await) }
                });
                let mut server = http1::Builder::new();
                server.timer(TokioTimer::new()).header_read_timeout(IDLE_CONNECTION_TIMEOUT);
                tokio::spawn(server.serve_connection(TokioIo::new(socket), service));
            }
            Err(error) => {
                tracing::warn!("the proxy cannot accept a connection: {error}");
                failed_accepts += 1;
                if let Some(failure) = Failure::of_exhaustion(&error).filter(|_| failed_accepts >= MAX_FAILED_ACCEPTS) {
                    proxy.fail_routes(&failure);
                }
                tokio::time::sleep(ACCEPT_RETRY).await;
            }
        }
    }
}

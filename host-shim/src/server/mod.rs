//! The stdio server: reads the host's calls in order, and answers each from a task of its own.

mod account;
mod chats;
mod dispatch;
mod external;
mod policy;
mod registry;
mod run;
mod state;
mod status;
mod warm;

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use self::dispatch::Dispatcher;
use crate::environment::Environment;
use crate::protocol::MAX_LINE_BYTES;
use crate::rpc::framing::Lines;
use crate::rpc::{self, Malformed, RpcError};

/// With this many calls unanswered, the shim stops reading until the host has taken some answers.
const MAX_OPEN_CALLS: usize = 16_384;
/// How long a shutdown waits for the open calls, and then again for the host to read their answers.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

/// Serves until the input ends or `stop` resolves, then ends every attempt and runtime. Needs a multi-thread runtime.
///
/// `side` takes calls too, and carries nothing but their answers. A host can therefore block on it.
pub async fn serve(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Send + Unpin + 'static,
    side: Option<UnixStream>,
    environment: Environment,
    stop: impl Future<Output = ()>,
) {
    let (peer, mut inbox) = rpc::connect(input, output, Lines::new(MAX_LINE_BYTES));
    let mut side =
        side.map(UnixStream::into_split).map(|(from, to)| rpc::connect(from, to, Lines::new(MAX_LINE_BYTES)));
    let mut dispatcher = Dispatcher::new(peer.clone(), environment);
    let (calls, open_calls) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_OPEN_CALLS)));
    let serving = async {
        let mut has_begun = false;
        while let Ok(permit) = open_calls.clone().acquire_owned().await {
            let from_side = async {
                let (peer, inbox) = side.as_mut()?;
                Some((peer.clone(), inbox.next().await?))
            };
            let (peer, incoming) = tokio::select! {
                biased;
                // A call on the side must not overtake `initialize`.
                Some(call) = from_side, if has_begun => call,
                incoming = inbox.next() => match incoming {
                    Some(incoming) => (peer.clone(), incoming),
                    None => break,
                },
            };
            has_begun = true;
            let (id, answer) = match incoming {
                Ok(request) => (request.id.clone(), dispatcher.dispatch(&request)),
                Err(Malformed { id, error }) => (Some(id), Err(error)),
            };
            calls.spawn(async move {
                // Even a bug in the shim must not leave the host waiting.
                let answer = AssertUnwindSafe(async { answer?.await }).catch_unwind().await;
                let answer = answer.unwrap_or_else(|_| {
                    Err(RpcError::new(RpcError::FAILED, "the shim panicked; its log has the place"))
                });
                if let Some(id) = id {
                    peer.respond(id, answer).await;
                }
                drop(permit);
            });
        }
    };
    futures_util::future::select(pin!(serving), pin!(stop)).await;

    if let Ok(server) = &dispatcher.server {
        server.attempts.abort_all();
    }
    drop(inbox);
    calls.close();
    let _ = timeout(SHUTDOWN_GRACE, calls.wait()).await;
    if let Ok(server) = &dispatcher.server {
        server.services.shut_down().await;
    }
    let _ = timeout(SHUTDOWN_GRACE, peer.close()).await;
}

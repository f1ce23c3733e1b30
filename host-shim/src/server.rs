//! The stdio server: reads the host's calls in order, and answers each from a task of its own.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, ready};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use crate::environment::{Environment, absolute, optional_path};
use crate::failure::Failure;
use crate::harness::Harness;
use crate::host::Host;
use crate::protocol::{self, Attempt, Initialize, Run, Steer, Swap};
use crate::rpc::framing::Lines;
use crate::rpc::{self, Malformed, Peer, Request, RpcError};
use crate::{attempt, housekeeping, json};

pub const MAX_LINE_BYTES: usize = 32 << 20;
const MAX_NESTING: usize = 100;
/// Calls not yet answered. At this many the shim stops reading until the host takes some answers.
const MAX_OPEN_CALLS: usize = 16_384;
const SHUTDOWN_STEP: Duration = Duration::from_secs(2);

type Answer = BoxFuture<'static, Result<Value, RpcError>>;

struct Server {
    peer: Peer,
    environment: Environment,
    harness: Option<Arc<Harness>>,
}

/// Serves until the input ends or `stop` resolves, then ends every attempt and runtime. Needs a multi-thread runtime.
pub async fn serve(
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Send + Unpin + 'static,
    environment: Environment,
    stop: impl Future<Output = ()>,
) {
    let (peer, mut inbox) = rpc::connect(input, output, Lines::new(MAX_LINE_BYTES));
    let mut server = Server { peer: peer.clone(), environment, harness: None };
    let (calls, open_calls) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_OPEN_CALLS)));
    let serving = async {
        while let (Ok(permit), Some(incoming)) = (open_calls.clone().acquire_owned().await, inbox.next().await) {
            let (id, answer) = match incoming {
                Ok(request) => (request.id.clone(), server.dispatch(&request)),
                Err(Malformed { id, error }) => (Some(id), Err(error)),
            };
            let peer = peer.clone();
            calls.spawn(async move {
                // Even a bug of ours must not leave the host waiting.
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

    if let Some(harness) = &server.harness {
        harness.attempts.abort_all();
    }
    drop(inbox);
    calls.close();
    let _ = timeout(SHUTDOWN_STEP, calls.wait()).await;
    if let Some(harness) = &server.harness {
        housekeeping::retry_writes(harness);
        harness.pool.shut_down().await;
    }
    let _ = timeout(SHUTDOWN_STEP, peer.close()).await;
}

impl Server {
    /// Does at once whatever must happen in the order of arrival, so an abort cannot overtake its attempt.
    fn dispatch(&mut self, request: &Request) -> Result<Answer, RpcError> {
        if json::depth(request.raw_params()) > MAX_NESTING {
            return Err(RpcError::new(
                RpcError::BAD_REQUEST,
                format_args!("params pass the nesting limit of {MAX_NESTING} levels"),
            ));
        }
        let harness =
            || self.harness.clone().ok_or_else(|| RpcError::new(RpcError::NOT_INITIALIZED, "call initialize first"));
        Ok(match request.method.as_str() {
            "initialize" => now(self.initialize(request)?),
            "status" => now(harness()?.status()),
            "attempt/abort" => now(json!({ "found": harness()?.attempts.abort(&request.params::<Run>()?.run_id) })),
            "attempt/steer" => {
                let accepted = harness()?.attempts.steer(request.params::<Steer>()?);
                later(async move { Ok(json!({ "accepted": accepted.await.unwrap_or(false) })) })
            }
            "attempt/run" => {
                let (harness, params) =
                    (harness()?, attempt_params(request, &["runId", "sessionId", "workspaceDir", "prompt", "model"])?);
                let ticket = harness.attempts.enter(&params).map_err(bad_params)?;
                let span = tracing::error_span!("attempt", runId = params.run_id);
                let host = Host::new(self.peer.clone(), params.run_id.clone());
                later(async move { Ok(attempt::run(harness, host, params, ticket).instrument(span).await) })
            }
            "session/compact" => {
                let (harness, params) = (harness()?, attempt_params(request, &["sessionId", "workspaceDir", "model"])?);
                let ticket = harness.attempts.enter(&params).map_err(bad_params)?;
                later(async move { Ok(attempt::compact(&harness, params, ticket).await) })
            }
            "session/reset" => {
                let (harness, params) = (harness()?, attempt_params(request, &["sessionId"])?);
                let ticket = harness.attempts.enter_after_aborting(&params);
                later(async move {
                    attempt::reset(&harness, &params, ticket)
                        .await
                        .map(|()| json!({ "compacted": false }))
                        .map_err(failed)
                })
            }
            "runtime/warm" => {
                let (harness, params) = (harness()?, attempt_params(request, &["model"])?);
                later(async move {
                    let warmed = attempt::warm(&harness, &params).await;
                    Ok(warmed.map_or_else(
                        |why| json!({ "warmed": false, "reason": why.message }),
                        |()| json!({ "warmed": true }),
                    ))
                })
            }
            "models/list" => {
                let (harness, params) = (harness()?, attempt_params(request, &["model"])?);
                later(async move {
                    attempt::models(&harness, &params).await.map(|models| json!({ "models": models })).map_err(failed)
                })
            }
            "component/swap" => {
                let (harness, path) = (harness()?, absolute(&request.params::<Swap>()?.path));
                later(async move {
                    harness.components.swap(&path).await.map_err(|error| RpcError::new(RpcError::FAILED, error))
                })
            }
            other => return Err(RpcError::new(RpcError::NO_SUCH_METHOD, format_args!("there is no method {other:?}"))),
        })
    }

    fn initialize(&mut self, request: &Request) -> Result<Value, RpcError> {
        if self.harness.is_some() {
            return Err(RpcError::new(
                RpcError::BAD_REQUEST,
                "the shim is already initialized; start another for another config",
            ));
        }
        let Initialize { protocol_version, config, plugin_root } = request.params()?;
        if protocol_version != protocol::VERSION {
            return Err(bad_params(format_args!(
                "protocolVersion: this shim speaks {}, not {protocol_version}",
                protocol::VERSION
            )));
        }
        let harness = Harness::new(config.unwrap_or_default(), self.environment.clone(), optional_path(&plugin_root))
            .map_err(bad_params)?;
        let component = &self.harness.insert(harness).components.current().identity;
        Ok(json!({ "protocolVersion": protocol::VERSION, "component": component }))
    }
}

/// Several methods take an attempt's params, and each needs its own part of them.
fn attempt_params(request: &Request, required: &[&str]) -> Result<Attempt, RpcError> {
    let params: Attempt = request.params()?;
    let missing = [
        ("runId", params.run_id.is_empty()),
        ("sessionId", params.session_id.is_empty()),
        ("workspaceDir", optional_path(&params.workspace_dir).is_none()),
        ("prompt", params.prompt.is_none()),
        ("model", params.model.is_none()),
    ];
    match missing.into_iter().find(|(field, missing)| *missing && required.contains(field)) {
        Some((field, _)) => Err(bad_params(format_args!("missing field `{field}`"))),
        None => Ok(params),
    }
}

fn now(result: impl Serialize) -> Answer {
    ready(Ok(json!(result))).boxed()
}

fn later<T: Serialize>(answer: impl Future<Output = Result<T, RpcError>> + Send + 'static) -> Answer {
    answer.map(|answer| answer.map(|result| json!(result))).boxed()
}

fn bad_params(why: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::BAD_PARAMS, why)
}

fn failed(failure: Failure) -> RpcError {
    RpcError::new(RpcError::FAILED, format_args!("{}: {}", failure.code.slug(), failure.message))
}

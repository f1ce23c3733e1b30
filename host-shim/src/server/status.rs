//! What the shim is doing and has done, and the calls that change the code that it runs.

use std::future::{Ready, ready};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::state::Server;
use crate::environment::absolute;
use crate::platform;
use crate::protocol::{AttemptError, NoParams, PolicyList, RecentError, Status, SwapParams, Swapped};
use crate::rpc::{Reply, RpcError};

const RECENT_ERRORS: usize = 20;

pub fn remember_error(server: &Server, agent_id: String, run_id: String, error: &AttemptError) {
    let at = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let mut errors = server.recent_errors.lock();
    if errors.len() == RECENT_ERRORS {
        errors.pop_front();
    }
    errors.push_back(RecentError { at, run_id, agent_id, code: error.code, message: error.message.clone() });
}

pub fn status(server: Arc<Server>, _: NoParams) -> Ready<Reply<Status>> {
    ready(Ok(Status {
        pid: std::process::id(),
        version: env!("CARGO_PKG_VERSION"),
        rss_bytes: platform::resident_bytes(std::process::id()),
        attempts: server.attempts.len(),
        components: server.services.components.status(),
        policies: server.services.policies.status(),
        runtimes: server.services.pool.status(),
        recent_errors: server.recent_errors.lock().clone(),
        usage: server.services.spent.lock().clone(),
    }))
}

pub async fn reload_policies(server: Arc<Server>, _: NoParams) -> Reply<PolicyList> {
    server.services.policies.reload().await;
    Ok(PolicyList { policies: server.services.policies.status() })
}

pub async fn swap(server: Arc<Server>, SwapParams { path }: SwapParams) -> Reply<Swapped> {
    server.services.components.swap(&absolute(&path)).await.map_err(|error| RpcError::new(RpcError::FAILED, error))
}

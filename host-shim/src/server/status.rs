//! `status`: what the shim is doing and has done.

use std::future::{Ready, ready};
use std::sync::Arc;

use super::Server;
use super::stats::Stats;
use crate::platform;
use crate::protocol::{NoParams, Status};
use crate::rpc::RpcError;

pub fn status(server: Arc<Server>, _: NoParams) -> Ready<Result<Status, RpcError>> {
    let Stats { recent_errors } = server.stats.lock().clone();
    ready(Ok(Status {
        pid: std::process::id(),
        version: env!("CARGO_PKG_VERSION"),
        rss_bytes: platform::resident_bytes(std::process::id()),
        attempts: server.attempts.len(),
        components: server.services.components.status(),
        policies: server.services.policies.status(),
        runtimes: server.services.pool.status(),
        recent_errors,
        usage: server.services.spent.lock().clone(),
    }))
}

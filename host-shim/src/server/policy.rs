//! `policy/check` and `policy/reload`.

use std::sync::Arc;

use super::Server;
use crate::protocol::{CheckParams, CheckResult, NoParams, PolicyList};
use crate::rpc::RpcError;

/// Only a running turn has policies to ask, so nothing is allowed outside one.
pub async fn check(server: Arc<Server>, call: CheckParams) -> Result<CheckResult, RpcError> {
    let checked = async { server.attempts.mailbox(&call.run_id)?.check(call).await };
    Ok(checked.await.unwrap_or_else(|| Err("The turn is over, so this call was not run.".to_owned())).into())
}

pub async fn reload(server: Arc<Server>, _: NoParams) -> Result<PolicyList, RpcError> {
    server.services.policies.reload().await;
    Ok(PolicyList { policies: server.services.policies.status() })
}

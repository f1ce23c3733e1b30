//! The `policy/` methods that a host calls around a turn on this harness.

use std::sync::Arc;

use serde_json::Value;
use tokio::task::block_in_place;

use super::state::Server;
use crate::policy::{self, audit};
use crate::protocol::{
    AuditQuery, AuditRecords, Caps, CheckParams, CheckResult, ChooseParams, Chosen, DescribeParams, ResultParams,
    TaintParams, Tainted, ToolCall, TopUpParams,
};
use crate::rpc::{Reply, RpcError, bad_params};
use crate::turn;

/// So that the answer fits in a line.
const MAX_RECORDS: usize = 100;
const INPUT_FIELDS: [&str; 5] = ["input", "facts", "counters", "arguments", "text"];

pub async fn choose(server: Arc<Server>, params: ChooseParams) -> Reply<Chosen> {
    Ok(turn::choose_model(&server.services, params))
}

pub async fn top_up(server: Arc<Server>, TopUpParams { facts, unit, amount, named }: TopUpParams) -> Reply<Caps> {
    if amount <= 0.0 {
        return Err(bad_params("amount: expected a number above 0"));
    }
    Ok(Caps { lines: server.services.policies.chain(false, facts.into()).top_up(unit, amount, named) })
}

pub async fn describe(server: Arc<Server>, DescribeParams { facts, named }: DescribeParams) -> Reply<Caps> {
    Ok(Caps { lines: server.services.policies.chain(false, facts.into()).describe(&named) })
}

pub async fn log(server: Arc<Server>, query: AuditQuery) -> Reply<AuditRecords> {
    let query = AuditQuery { last: Some(query.last.map_or(MAX_RECORDS, |last| last.min(MAX_RECORDS))), ..query };
    let (folder, mut records) = (policy::folder(&server.services.environment), Vec::new());
    let keep = |mut record: audit::Record| {
        record.retain(|field, _| !INPUT_FIELDS.contains(&field.as_str()));
        records.push(record);
        Ok(())
    };
    block_in_place(|| audit::read(&folder, &query, keep))
        .map_err(|error| RpcError::new(RpcError::FAILED, format_args!("cannot read {}: {error}", folder.display())))?;
    Ok(AuditRecords { records })
}

pub async fn check_call(server: Arc<Server>, CheckParams { call }: CheckParams) -> Reply<CheckResult> {
    ask_turn(&server, call, None).await
}

pub async fn report_result(server: Arc<Server>, ResultParams { call, result }: ResultParams) -> Reply<CheckResult> {
    ask_turn(&server, call, Some(result.content)).await
}

/// Only a running turn has policies to ask, so nothing is allowed outside one.
async fn ask_turn(server: &Server, call: ToolCall, result: Option<Value>) -> Reply<CheckResult> {
    let checked = async { server.attempts.mailbox(&call.run_id)?.check(call, result).await };
    Ok(checked.await.unwrap_or_else(|| Err("The turn is over, so this call was not run.".to_owned())).into())
}

pub async fn update_taint(server: Arc<Server>, params: TaintParams) -> Reply<Tainted> {
    let TaintParams { session_id, lineage, outside, ephemeral } = params;
    let taint = server.services.policies.taint(&session_id, lineage, ephemeral == Some(true));
    Ok(Tainted { tainted: taint.is_some_and(|taint| block_in_place(|| taint.update(outside == Some(true)))) })
}

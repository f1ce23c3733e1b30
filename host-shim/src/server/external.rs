//! `policy/coverage` and the `external/` methods, for turns that the host runs on another runtime.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::block_in_place;

use super::state::Server;
use crate::policy::Export;
use crate::protocol::{
    BeginParams, Begun, Coverage, CoverageParams, EndParams, ExternalApproval, ExternalCheck, ExternalRuling,
    ExternalSpent, ExternalState, ExternalSteering,
};
use crate::rpc::{Reply, bad_params};
use crate::turn::ExternalTurn;

/// Only a host that never ends its turns comes near this.
const MAX_TURNS: usize = 4_096;

pub async fn coverage(server: Arc<Server>, params: CoverageParams) -> Reply<Coverage> {
    Ok(Coverage { rewrites: server.services.policies.enforcing(None, &params.model, &[Export::Rewrite]).is_some() })
}

pub async fn begin(server: Arc<Server>, params: BeginParams) -> Reply<Begun> {
    if server.external.lock().len() >= MAX_TURNS {
        return Err(bad_params(format_args!("{MAX_TURNS} external turns have not been ended, which is the limit")));
    }
    let id = params.turn.turn_id.clone();
    let mut turn = block_in_place(|| ExternalTurn::begin(&server.services, params))?;
    let state = turn.as_mut().map(ExternalTurn::state).unwrap_or_default();
    let Some(turn) = turn.filter(|_| state.refusal.is_none()) else { return Ok(Begun { policed: false, state }) };
    server.external.lock().insert(id, Arc::new(Mutex::new(turn)));
    Ok(Begun { policed: true, state })
}

/// A refusal is of this message alone.
pub async fn admit(server: Arc<Server>, message: ExternalSteering) -> Reply<ExternalState> {
    let turn = find(&server, &message.turn_id)?;
    let refusal = block_in_place(|| turn.lock().admit(&server.services, message));
    Ok(ExternalState { refusal, notices: Vec::new() })
}

pub async fn check(server: Arc<Server>, call: ExternalCheck) -> Reply<ExternalRuling> {
    let turn = find(&server, &call.turn_id)?;
    Ok(block_in_place(|| turn.lock().check(call)))
}

pub async fn approval(server: Arc<Server>, answer: ExternalApproval) -> Reply<ExternalState> {
    update(&server, &answer.turn_id, |turn| turn.record_approval(&answer.call_id, &answer.approval))
}

pub async fn spent(server: Arc<Server>, spent: ExternalSpent) -> Reply<ExternalState> {
    update(&server, &spent.turn_id.clone(), |turn| turn.charge(spent))
}

pub async fn end(server: Arc<Server>, EndParams { turn_id }: EndParams) -> Reply<ExternalState> {
    let turn = server.external.lock().remove(&turn_id);
    Ok(ExternalState { refusal: None, ..turn.map(|turn| block_in_place(|| turn.lock().state())).unwrap_or_default() })
}

fn update(server: &Server, id: &str, change: impl FnOnce(&mut ExternalTurn)) -> Reply<ExternalState> {
    let turn = find(server, id)?;
    block_in_place(|| {
        let mut turn = turn.lock();
        change(&mut turn);
        Ok(turn.state())
    })
}

fn find(server: &Server, id: &str) -> Reply<Arc<Mutex<ExternalTurn>>> {
    server.external.lock().get(id).cloned().ok_or_else(|| bad_params(format_args!("turnId: {id:?} is not running")))
}

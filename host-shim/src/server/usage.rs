//! `usage/read` and `quota/read`: what an agent has spent, and what its account has left.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::{Server, failed};
use crate::failure::{ErrorCode, Result};
use crate::protocol::{Agent, Quota, QuotaList, QuotaParams, Route, UsageParams, UsageReport};
use crate::rpc::RpcError;
use crate::runtime::Purpose;
use crate::store::{UsageLog, today};
use crate::turn::{self, Admission, Services};

pub async fn read(server: Arc<Server>, UsageParams(agent): UsageParams) -> Result<UsageReport, RpcError> {
    read_log(&server.services, &agent).map_err(failed)
}

pub async fn quota(server: Arc<Server>, QuotaParams(route): QuotaParams) -> Result<QuotaList, RpcError> {
    Ok(QuotaList { quotas: ask_runtime(&server.services, &route).await.map_err(failed)? })
}

fn read_log(services: &Services, agent: &Agent) -> Result<UsageReport> {
    let home = turn::home(services, agent)?;
    turn::charge_abandoned_calls(services, &home);
    block_in_place(|| UsageLog::new(&home, &agent.id).read()).map_err(|error| {
        ErrorCode::HomeUnusable.because(format_args!("the usage in {} cannot be read: {error}", home.path().display()))
    })
}

async fn ask_runtime(services: &Services, route: &Route) -> Result<Vec<Quota>> {
    let mut admission = Admission::new(services, &services.components.current(), route)?;
    if admission.admitted.route.is_some() {
        return Err(ErrorCode::InvalidRequest.because("only a Copilot subscription has a quota"));
    }
    // A runtime reads the reset date as it starts, and one that is kept ready outlives that date.
    let runtime = admission.lease_for(Purpose::FreshQuery).await?;
    let quotas = runtime.quotas(services.config.github_host.as_ref(), today()).await;
    quotas.map_err(|error| admission.explain(error))
}

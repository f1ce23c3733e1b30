//! What a host may ask of an account: its credential, its models and their limits, its quota, and an agent's usage.

use std::sync::Arc;

use serde_json::json;
use tokio::task::block_in_place;

use super::state::Server;
use crate::failure::{ErrorCode, Result};
use crate::protocol::{Account, ModelChoice, ModelList, PromptLimit, QuotaList, Route, UsageParams, UsageReport};
use crate::rpc::Reply;
use crate::runtime::{Catalog, Purpose};
use crate::store::{OpenCall, UsageLog};
use crate::turn::{self, Admission, Services};

pub async fn read(server: Arc<Server>, route: Route) -> Reply<Account> {
    let account = Admission::new(&server.services, &server.services.components.current(), &route)?.admitted.account;
    Ok(Account { label: account.label, version: account.profile_version })
}

pub async fn models(server: Arc<Server>, route: Route) -> Reply<ModelList> {
    let wanted = "a list of models; a custom provider's are in its config";
    let mut admission = subscription(&server.services, &route, wanted)?;
    let listing = admission.lease_for(Purpose::Query).await?.call("models.list", json!({})).await;
    let listing = listing.map_err(|error| admission.explain(error))?;
    Ok(ModelList { models: Catalog::new(listing, server.services.config.context_tier()).0 })
}

pub async fn prompt_limit(server: Arc<Server>, choice: ModelChoice) -> Reply<PromptLimit> {
    Ok(PromptLimit { tokens: turn::prompt_limit(&server.services, &choice)? })
}

pub async fn quota(server: Arc<Server>, route: Route) -> Reply<QuotaList> {
    Ok(QuotaList { quotas: subscription(&server.services, &route, "a quota")?.quotas().await? })
}

pub async fn usage(server: Arc<Server>, UsageParams { agent, query }: UsageParams) -> Reply<UsageReport> {
    let home = turn::home(&server.services, &agent)?;
    // A host may have left out policies that do not load, and they must still hear of their calls.
    let is_due = |call: &OpenCall| call.facts.is_empty() || !server.services.policies.is_empty();
    turn::charge_abandoned_calls(&server.services, &home, is_due);
    Ok(block_in_place(|| UsageLog::new(&home, &agent.id).read(query)).map_err(|error| {
        ErrorCode::HomeUnusable.because(format_args!("the usage in {} cannot be read: {error}", home.path().display()))
    })?)
}

fn subscription<'a>(services: &'a Services, route: &'a Route, wanted: &str) -> Result<Admission<'a>> {
    let admission = Admission::new(services, &services.components.current(), route)?;
    if admission.admitted.route.is_some() {
        return Err(ErrorCode::InvalidRequest.because(format_args!("only a Copilot subscription has {wanted}")));
    }
    Ok(admission)
}

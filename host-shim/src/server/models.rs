//! `models/list` and `models/promptLimit`: the models that a subscription may use, and how much a model may be sent.

use std::sync::Arc;

use serde_json::json;

use super::{Server, failed};
use crate::failure::{ErrorCode, Result};
use crate::protocol::{ListModelsParams, ModelChoice, ModelList, PromptLimit, Route};
use crate::rpc::RpcError;
use crate::runtime::{Catalog, Purpose};
use crate::turn::{self, Admission, Services};

pub async fn list(server: Arc<Server>, ListModelsParams(route): ListModelsParams) -> Result<ModelList, RpcError> {
    let Catalog(models) = ask_runtime(&server.services, &route).await.map_err(failed)?;
    Ok(ModelList { models })
}

pub async fn prompt_limit(server: Arc<Server>, choice: ModelChoice) -> Result<PromptLimit, RpcError> {
    Ok(PromptLimit { tokens: turn::prompt_limit(&server.services, &choice).map_err(failed)? })
}

async fn ask_runtime(services: &Services, route: &Route) -> Result<Catalog> {
    let mut admission = Admission::new(services, &services.components.current(), route)?;
    if admission.admitted.route.is_some() {
        return Err(ErrorCode::InvalidRequest
            .because("only a Copilot subscription has a list of models; a custom provider's are in its config"));
    }
    let listing = admission.lease_for(Purpose::Query).await?.call("models.list", json!({})).await;
    Ok(Catalog::new(listing.map_err(|error| admission.explain(error))?, services.config.context_tier()))
}

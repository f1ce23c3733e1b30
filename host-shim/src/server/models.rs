//! `models/list`: the models that a subscription may use.

use std::sync::Arc;

use serde_json::json;

use super::{Server, failed};
use crate::failure::{ErrorCode, Result};
use crate::protocol::{ListModelsParams, ModelList, Route};
use crate::rpc::RpcError;
use crate::runtime::{Catalog, Purpose};
use crate::turn::{Admission, Services};

pub async fn list(server: Arc<Server>, ListModelsParams(route): ListModelsParams) -> Result<ModelList, RpcError> {
    let Catalog(models) = ask_runtime(&server.services, &route).await.map_err(failed)?;
    Ok(ModelList { models })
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

//! `models/list`: the models that a subscription may use.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, failed};
use crate::failure::{ErrorCode, Result};
use crate::protocol::{ListModelsParams, ListedModel, ModelList, Prices, Route};
use crate::rpc::RpcError;
use crate::runtime::Purpose;
use crate::turn::{Admission, Services};

pub async fn list(server: Arc<Server>, ListModelsParams(route): ListModelsParams) -> Result<ModelList, RpcError> {
    let models = ask_runtime(&server.services, &route).await.map_err(failed)?;
    Ok(ModelList { models: models.iter().filter_map(describe).collect() })
}

async fn ask_runtime(services: &Services, route: &Route) -> Result<Vec<Value>> {
    #[derive(Deserialize)]
    struct Catalog {
        models: Vec<Value>,
    }
    let mut admission = Admission::new(services, &services.components.current(), route)?;
    if admission.byok.is_some() {
        return Err(ErrorCode::InvalidRequest
            .because("only a Copilot subscription has a list of models; a custom provider's are in its config"));
    }
    let catalog = admission.lease_for(Purpose::Query).await?.call::<Catalog>("models.list", json!({})).await;
    Ok(catalog.map_err(|error| admission.explain(error))?.models)
}

fn describe(model: &Value) -> Option<ListedModel> {
    let id = model["id"].as_str()?;
    let (limits, supports) = (&model["capabilities"]["limits"], &model["capabilities"]["supports"]);
    Some(ListedModel {
        id: id.to_owned(),
        name: model["name"].as_str().unwrap_or(id).to_owned(),
        multiplier: model["billing"]["multiplier"].as_f64(),
        enabled: model["policy"]["state"].as_str().is_none_or(|state| state == "enabled"),
        context_window: limits["max_context_window_tokens"].as_u64().filter(|&tokens| tokens > 0),
        context_tokens: limits["max_prompt_tokens"].as_u64().filter(|&tokens| tokens > 0),
        max_tokens: limits["max_output_tokens"].as_u64().filter(|&tokens| tokens > 0),
        vision: supports["vision"].as_bool(),
        reasoning_efforts: Vec::deserialize(&model["supportedReasoningEfforts"]).ok().filter(|all| !all.is_empty()),
        prices: prices(&model["billing"]["tokenPrices"]),
    })
}

/// GitHub prices a batch of tokens, whose size it states.
fn prices(listed: &Value) -> Option<Prices> {
    let batch = listed["batchSize"].as_f64().filter(|&tokens| tokens > 0.0)?;
    let per_million = |field: &str| Some(listed[field].as_f64()? * (1e6 / batch));
    Some(Prices {
        input: per_million("inputPrice")?,
        output: per_million("outputPrice")?,
        cache_read: per_million("cacheReadPrice").or_else(|| per_million("cachePrice")),
        cache_write: per_million("cacheWritePrice"),
    })
}

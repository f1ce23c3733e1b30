//! The models that a subscription may use.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::admission::Admitted;
use crate::failure::{ErrorCode, Result};
use crate::harness::Harness;
use crate::protocol::Attempt;

#[derive(Serialize)]
pub struct ListedModel {
    id: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    multiplier: Option<f64>,
    enabled: bool,
}

pub async fn models(harness: &Harness, params: &Attempt) -> Result<Vec<ListedModel>> {
    #[derive(Deserialize)]
    struct Catalog {
        models: Vec<serde_json::Value>,
    }
    let mut admitted = Admitted::new(harness, &harness.components.current(), params)?;
    if admitted.byok.is_some() {
        return Err(ErrorCode::InvalidRequest
            .because("only a Copilot subscription has a list of models; a custom provider's are in its config"));
    }
    let catalog = admitted.lease().await?.call::<Catalog>("models.list", json!({})).await;
    let describe = |model: serde_json::Value| {
        let id = model["id"].as_str()?.to_owned();
        Some(ListedModel {
            name: model["name"].as_str().unwrap_or(&id).to_owned(),
            multiplier: model["billing"]["multiplier"].as_f64(),
            enabled: model["policy"]["state"].as_str().is_none_or(|state| state == "enabled"),
            id,
        })
    };
    Ok(catalog.map_err(|error| admitted.explain(error))?.models.into_iter().filter_map(describe).collect())
}

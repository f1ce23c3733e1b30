//! The models that a subscription may use, as the runtime lists them.

use serde::Deserialize;
use serde_json::Value;

use crate::protocol::{ListedModel, Prices};

const NEAR_NAMES: usize = 3;

#[derive(Deserialize)]
#[serde(from = "Listing")]
pub struct Catalog(pub Vec<ListedModel>);

#[derive(Deserialize)]
struct Listing {
    models: Vec<Value>,
}

impl From<Listing> for Catalog {
    fn from(Listing { models }: Listing) -> Self {
        Self(models.iter().filter_map(describe).collect())
    }
}

impl Catalog {
    pub fn find(&self, id: &str) -> Option<&ListedModel> {
        self.0.iter().find(|listed| listed.id.eq_ignore_ascii_case(id))
    }

    /// The ids that are most like this one, the likest first.
    pub fn nearest(&self, id: &str) -> Vec<&str> {
        let likeness = |listed: &str| strsim::jaro_winkler(&id.to_lowercase(), listed);
        let mut ids: Vec<_> = self.0.iter().filter(|listed| listed.enabled).map(|listed| listed.id.as_str()).collect();
        ids.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        ids.truncate(NEAR_NAMES);
        ids
    }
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

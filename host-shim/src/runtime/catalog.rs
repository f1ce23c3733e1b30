//! The models that a subscription may use, as the runtime lists them.

use serde::Deserialize;
use serde_json::Value;

use crate::config::ContextTier;
use crate::protocol::{ListedModel, Prices};

const NEAR_NAMES: usize = 3;

pub struct Catalog(pub Vec<ListedModel>);

#[derive(Deserialize)]
pub struct Listing {
    models: Vec<Value>,
}

impl Catalog {
    pub fn new(Listing { models }: Listing, tier: ContextTier) -> Self {
        Self(models.iter().filter_map(|model| describe(model, tier)).collect())
    }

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

fn describe(model: &Value, tier: ContextTier) -> Option<ListedModel> {
    let id = model["id"].as_str()?;
    let (limits, supports) = (&model["capabilities"]["limits"], &model["capabilities"]["supports"]);
    let billing = &model["billing"]["tokenPrices"];
    let of_tier = if tier == ContextTier::LongContext { &billing["longContext"] } else { billing };
    let tokens = |count: &Value| count.as_u64().filter(|&tokens| tokens > 0);
    // The runtime enforces the tier's limit, which may be a fraction of the model's.
    let tier_limit = tokens(&of_tier["maxPromptTokens"]);
    let max_tokens = tokens(&limits["max_output_tokens"]);
    let tier_window = tier_limit.map(|limit| limit.saturating_add(max_tokens.unwrap_or_default()));
    Some(ListedModel {
        id: id.to_owned(),
        name: model["name"].as_str().unwrap_or(id).to_owned(),
        multiplier: model["billing"]["multiplier"].as_f64(),
        enabled: model["policy"]["state"].as_str().is_none_or(|state| state == "enabled"),
        context_window: tier_window.or(tokens(&limits["max_context_window_tokens"])),
        context_tokens: tier_limit.or(tokens(&limits["max_prompt_tokens"])),
        max_tokens,
        vision: supports["vision"].as_bool(),
        reasoning_efforts: Vec::deserialize(&model["supportedReasoningEfforts"]).ok().filter(|all| !all.is_empty()),
        prices: [of_tier, billing].into_iter().find_map(|listed| prices(listed, &billing["batchSize"])),
    })
}

/// GitHub prices a batch of tokens, whose size it states.
fn prices(listed: &Value, batch: &Value) -> Option<Prices> {
    let batch = batch.as_f64().filter(|&tokens| tokens > 0.0)?;
    let per_million = |field: &str| Some(listed[field].as_f64()? * (1e6 / batch));
    Some(Prices {
        input: per_million("inputPrice")?,
        output: per_million("outputPrice")?,
        cache_read: per_million("cacheReadPrice").or_else(|| per_million("cachePrice")),
        cache_write: per_million("cacheWritePrice"),
    })
}

//! `models`: what the Copilot account may use.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::client::Client;
use super::openclaw::OpenClaw;
use super::output::{Exit, fail};
use super::value::{items, text};

#[derive(Args)]
pub struct Models {
    /// The agent whose account to ask [default: the default agent]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Models {
    pub async fn execute(self, openclaw: &OpenClaw) -> Result<Exit> {
        let (settings, route) = openclaw.resolve::<Value>("models", self.agent.as_deref(), None).await?;
        let client = Client::start(&settings, None).await?;
        let listed = client.peer.call::<Value>("models/list", route).await;
        client.stop().await?;
        let listed = match listed {
            Ok(listed) => listed,
            Err(error) => return Ok(fail(error, Exit::Failed)),
        };
        if self.json {
            writeln!(io::stdout(), "{listed:#}")?;
            return Ok(Exit::Success);
        }
        for model in items(&listed["models"]) {
            let cost = cost(model).unwrap_or_default();
            let off = if model["enabled"] == true { "" } else { "  (not enabled for this account)" };
            writeln!(io::stdout(), "github-copilot/{:<28} {}{cost}{off}", text(&model["id"]), text(&model["name"]))?;
        }
        Ok(Exit::Success)
    }
}

/// Token prices, or else the legacy multiplier.
fn cost(model: &Value) -> Option<String> {
    let priced = |(field, word): (&str, &str)| Some(format!("{} {word}", model["prices"][field].as_f64()?));
    let prices: Vec<_> =
        [("input", "in"), ("cacheRead", "cached"), ("output", "out")].into_iter().filter_map(priced).collect();
    if prices.is_empty() {
        return model["multiplier"].as_f64().map(|times| format!("  {times}x premium"));
    }
    Some(format!("  {} (credits per million tokens)", prices.join(", ")))
}

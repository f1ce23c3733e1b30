//! What a command needs in order to start the shim's services, whoever read the config.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::environment::Environment;
use crate::turn::Services;

pub const PLUGIN_KEY: &str = "plugins.entries.copilot.config";

pub struct Settings {
    /// The value of [`PLUGIN_KEY`], or null.
    pub plugin_config: Value,
    pub environment: Environment,
    pub plugin_root: Option<PathBuf>,
}

impl Settings {
    pub fn services(&self) -> Result<Services> {
        let config: Option<_> =
            crate::json::parse(&self.plugin_config.to_string()).map_err(|why| anyhow!("{PLUGIN_KEY}.{why}"))?;
        Services::start(config.unwrap_or_default(), self.environment.clone(), self.plugin_root.clone())
    }
}

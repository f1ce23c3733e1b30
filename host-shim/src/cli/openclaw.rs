//! Takes OpenClaw's config from OpenClaw. The plugin resolves what a command needs of it, in `commands/handover.ts`.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::environment::Environment;
use crate::turn::Services;
use crate::{json, platform};

pub const PLUGIN_KEY: &str = "plugins.entries.copilot.config";

#[derive(Args)]
pub struct OpenClaw {
    /// OpenClaw's config file [default: openclaw.json in its state folder]
    #[arg(long, global = true, value_name = "FILE", env = "OPENCLAW_CONFIG_PATH")]
    config: Option<PathBuf>,
    /// The folder beside which a runtime may be installed [default: the plugin's]
    #[arg(long, global = true, value_name = "DIR")]
    pub plugin_root: Option<PathBuf>,
    /// Read the handover from the socket at this descriptor, because OpenClaw started this command
    #[arg(long, global = true, hide = true, value_name = "FD", value_parser = clap::value_parser!(i32).range(3..))]
    handover: Option<i32>,
}

/// It has no `Debug`, because it holds credentials.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Handover<Input> {
    Resolved { settings: Settings, input: Input },
    Refused(String),
}

/// What the shim's services start from.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The value of [`PLUGIN_KEY`], or null.
    #[serde(default)]
    pub plugin_config: Value,
    pub plugin_root: Option<PathBuf>,
    /// OpenClaw's own, to which it has added its `.env` files and the config's `env` block.
    pub environment: Environment,
}

/// Why there is no handover.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error("cannot find `openclaw`, which reads the config for this command; install it, or add its folder to PATH")]
    Missing,
    #[error("{0}")]
    BadConfig(String),
    #[error(
        "OpenClaw did not run the plugin; install this release with `openclaw plugins install`, and enable it\n{0}"
    )]
    NotLoaded(String),
}

impl OpenClaw {
    /// The settings, and the input of `command` for this agent and model, or else for the default ones.
    pub async fn resolve<Input: DeserializeOwned>(
        &self,
        command: &str,
        agent: Option<&str>,
        model: Option<&str>,
    ) -> Result<(Settings, Input)> {
        let text = match self.handover {
            Some(descriptor) => receive(descriptor).await.context("cannot read the plugin's handover")?,
            None => self.ask(command, [("agent", agent), ("model", model)]).await?,
        };
        // OpenClaw and other plugins may print too.
        let line = text.lines().rfind(|line| line.starts_with('{')).unwrap_or_default();
        let misfit = |why| anyhow!("the plugin's handover is malformed: {why}; use the shim of the same release");
        match json::parse(line).map_err(misfit)? {
            Handover::Resolved { settings, input } => {
                Ok((Settings { plugin_root: self.plugin_root.clone().or(settings.plugin_root), ..settings }, input))
            }
            Handover::Refused(why) => bail!(why),
        }
    }

    pub fn names_another_config(&self, environment: &Environment) -> bool {
        let usual = environment
            .get("OPENCLAW_CONFIG_PATH")
            .map_or_else(|| environment.state_dir().join("openclaw.json"), PathBuf::from);
        self.config.as_ref().is_some_and(|named| named.canonicalize().ok() != usual.canonicalize().ok())
    }

    async fn ask(&self, command: &str, options: [(&str, Option<&str>); 2]) -> Result<String> {
        let mut openclaw = Command::new("openclaw");
        openclaw.args(["copilot", "handover", command]).stdin(Stdio::null());
        openclaw.args(options.iter().filter_map(|(name, value)| Some(format!("--{name}={}", (*value)?))));
        // Otherwise OpenClaw may repair the config, or fetch the official plugin if this one is missing.
        openclaw.env("OPENCLAW_CONFIG_READONLY", "1");
        if let Some(path) = &self.config {
            // OpenClaw would take a missing file for an empty one.
            path.metadata().map_err(|why| Unanswered::BadConfig(format!("cannot read {}: {why}", path.display())))?;
            openclaw.env("OPENCLAW_CONFIG_PATH", path);
        }
        let output = match openclaw.output().await {
            Err(error) if error.kind() == ErrorKind::NotFound => bail!(Unanswered::Missing),
            output => output.context("cannot run `openclaw`")?,
        };
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            bail!(match said.find("Invalid config").and_then(|at| said[at..].split("\n[openclaw]").next()) {
                Some(faults) => Unanswered::BadConfig(faults.trim().to_owned()),
                None => Unanswered::NotLoaded(format!("{} ({})", said.trim(), output.status)),
            });
        }
        said.lines().for_each(|line| tracing::warn!("OpenClaw: {line}"));
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

async fn receive(descriptor: i32) -> io::Result<String> {
    let mut text = String::new();
    platform::inherited_socket(descriptor)?.read_to_string(&mut text).await?;
    Ok(text)
}

impl Settings {
    pub fn services(&self) -> Result<Services> {
        let config: Option<_> =
            json::parse(&self.plugin_config.to_string()).map_err(|why| anyhow!("{PLUGIN_KEY}.{why}"))?;
        Services::start(config.unwrap_or_default(), self.environment.clone(), self.plugin_root.clone())
    }
}

//! `login`: signs an agent in, through the full `copilot` binary.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;

use super::openclaw::{ModelRef, OpenClawConfig, read_or_null};
use super::{Exit, fail};
use crate::runtime::{self, Credential, Launch};
use crate::turn;

#[derive(Args)]
pub struct Login {
    /// The agent to sign in [default: the default agent]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Read a token from stdin instead of using GitHub's device flow
    #[arg(long)]
    with_token: bool,
}

impl Login {
    pub async fn execute(self, config: OpenClawConfig) -> Result<Exit> {
        let agent = config.agent(self.agent.as_deref())?;
        let services = config.settings()?.services()?;
        let home = turn::home(&services, &serde_json::from_value(config.attempt(&agent, &ModelRef::subscription())?)?)?;
        let configured =
            services.runtime_path().ok().filter(|path| path.file_stem().is_some_and(|name| name != "copilot-runtime"));
        let Some(program) =
            configured.or_else(|| runtime::locate_full(config.plugin_root.as_deref(), &config.environment))
        else {
            return Ok(fail(
                "signing in needs the full copilot binary; run `openclaw copilot install --full` (or `copilot-harness install --full`)",
                Exit::Failed,
            ));
        };
        home.prepare()?;
        allow_plain_text_token(home.path()).with_context(|| format!("cannot write in {}", home.path().display()))?;
        let stored = home.path().join("config.json");
        eprintln!(
            "Signing agent {:?} in. Its token is kept in plain text, for you alone to read, in {}",
            agent.id,
            stored.display()
        );

        let mut command =
            Launch::new(program, home, Credential::Login, &services.config, &config.environment).command();
        command.args(["--no-auto-update", "login", if self.with_token { "--with-token" } else { "--device-code" }]);
        command.args(
            services.config.github_host.iter().flat_map(|host| ["--host".to_owned(), format!("https://{}", host.0)]),
        );
        let status = command
            .envs(config.environment.get("TERM").map(|term| ("TERM", term)))
            .status()
            .await
            .context("cannot run copilot")?;
        Ok(if status.success() {
            Exit::Success
        } else {
            fail(format_args!("the sign-in did not finish ({status})"), Exit::Failed)
        })
    }
}

/// The system's keyring is turned off, because all agents would share it. Without a keyring, `copilot` stores a token
/// only if this setting allows it.
fn allow_plain_text_token(home: &Path) -> io::Result<()> {
    let path = home.join("settings.json");
    let mut settings = read_or_null(&path).as_object().cloned().unwrap_or_default();
    settings.insert("storeTokenPlaintext".to_owned(), true.into());
    std::fs::write(path, serde_json::to_vec_pretty(&settings)?)
}

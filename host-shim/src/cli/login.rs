//! `login`: signs an agent in, through the full `copilot` binary.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;

use super::openclaw::OpenClaw;
use super::output::{Exit, fail};
use crate::json::read_or_null;
use crate::protocol::Agent;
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
    pub async fn execute(self, openclaw: &OpenClaw) -> Result<Exit> {
        let (settings, agent) = openclaw.resolve::<Agent>("login", self.agent.as_deref(), None).await?;
        let (services, environment) = (settings.services()?, &settings.environment);
        let home = turn::home(&services, &agent)?;
        let configured = services.runtime_path().ok().filter(|path| !path.ends_with("copilot-runtime"));
        let Some(program) = configured.or_else(|| runtime::locate_full(settings.plugin_root.as_deref(), environment))
        else {
            let remedy = "run `openclaw copilot install --full` (or `copilot-harness install --full`)";
            return Ok(fail(format_args!("signing in needs the full copilot binary; {remedy}"), Exit::Failed));
        };
        home.prepare()?;
        allow_plain_text_token(home.path()).with_context(|| format!("cannot write in {}", home.path().display()))?;
        let (id, stored) = (agent.id, home.path().join("config.json").display().to_string());
        eprintln!("Signing agent {id:?} in. Its token is kept in plain text, for you alone to read, in {stored}");

        let mut command = Launch::new(program, home, Credential::Login, &services.config, environment).command();
        command.args(["--no-auto-update", "login", if self.with_token { "--with-token" } else { "--device-code" }]);
        if let Some(host) = &services.config.github_host {
            command.args(["--host", &format!("https://{}", host.0)]);
        }
        command.envs(environment.get("TERM").map(|term| ("TERM", term)));
        let status = command.status().await.context("cannot run copilot")?;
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

//! `run`: one turn from OpenClaw's config, without a gateway.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde_json::Value;
use uuid::Uuid;

use super::client::Client;
use super::openclaw::OpenClaw;
use super::output::{Exit, fail, note};
use super::value::{error_of, text};
use crate::platform;

#[derive(Args)]
pub struct Run {
    /// What to say. With none, or with -, it is read from stdin
    prompt: Option<String>,
    /// The agent whose model, home and workspace to use [default: the default agent]
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Another model than the agent's
    #[arg(long, value_name = "PROVIDER/ID")]
    model: Option<String>,
    /// Continue the chat of this name. Without it nothing is stored
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// Print the result as JSON instead of streaming the reply
    #[arg(long)]
    json: bool,
}

impl Run {
    pub async fn execute(self, openclaw: &OpenClaw) -> Result<Exit> {
        let prompt = self.read_prompt()?;
        let (settings, mut params) =
            openclaw.resolve::<Value>("run", self.agent.as_deref(), self.model.as_deref()).await?;
        params["ephemeral"] = self.session.is_none().into();
        params["sessionId"] = format!("run:{}", self.session.unwrap_or_else(|| Uuid::new_v4().to_string())).into();
        params["prompt"] = prompt.into();

        let stop = platform::stop_signal()?;
        let mut client = Client::start(&settings, None).await?;
        let mut line_is_open = false;
        let on_event = |event: &Value| if self.json { Ok(()) } else { show(event, &mut line_is_open) };
        let result = client.run(params, stop, on_event).await;
        client.stop().await?;
        let result = result?;

        if self.json {
            writeln!(io::stdout(), "{result:#}")?;
        } else if line_is_open {
            writeln!(io::stdout())?;
        }
        Ok(match text(&result["status"]) {
            "ok" => Exit::Success,
            "aborted" => Exit::Interrupted,
            _ => fail(error_of(&result), Exit::Failed),
        })
    }

    fn read_prompt(&self) -> Result<String> {
        let prompt = match self.prompt.as_deref() {
            None if io::stdin().is_terminal() => String::new(),
            None | Some("-") => io::read_to_string(io::stdin()).context("cannot read the prompt from stdin")?,
            Some(prompt) => prompt.to_owned(),
        };
        let prompt = prompt.trim_start_matches('\u{feff}').trim_end();
        ensure!(!prompt.is_empty(), "there is no prompt; give one as an argument or on stdin");
        Ok(prompt.to_owned())
    }
}

fn show(event: &Value, line_is_open: &mut bool) -> io::Result<()> {
    let mut stdout = io::stdout();
    let message = match event["type"].as_str() {
        Some("text") => {
            *line_is_open = !text(&event["delta"]).ends_with('\n');
            return write!(stdout, "{}", text(&event["delta"])).and_then(|()| stdout.flush());
        }
        Some("retract") => "the stream was cut, and the reply starts again",
        Some("notice" | "waiting") => text(&event["message"]),
        _ => return Ok(()),
    };
    if std::mem::take(line_is_open) {
        writeln!(stdout)?;
    }
    note(message)
}

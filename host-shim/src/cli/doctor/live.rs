//! `doctor --live`: runs a tool turn and a resumed turn on the user's real account or provider.

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::Shared;
use serde_json::{Value, json};
use uuid::Uuid;

use super::report::{Finding, Report};
use crate::cli::client::Client;
use crate::cli::openclaw::Settings;
use crate::cli::value::{error_of, text};

const TOOL: &str = "read_code";
const TURN_TIMEOUT_MS: u64 = 300_000;

/// One model's check, in a chat of its own that is erased afterwards.
pub struct Check<'a, Stop: Future> {
    settings: &'a Settings,
    stop: Shared<Stop>,
    subject: String,
    params: Value,
    /// What the tool returns. A model that repeats it has seen the result.
    code: String,
}

impl<'a, Stop: Future<Output = ()>> Check<'a, Stop> {
    /// `params` are the part of an attempt's params that comes from the config.
    pub fn new(settings: &'a Settings, mut params: Value, stop: Shared<Stop>) -> Self {
        let id = Uuid::new_v4();
        params["sessionId"] = format!("doctor:{id}").into();
        params["timeoutMs"] = TURN_TIMEOUT_MS.into();
        params["maxRetries"] = 1.into();
        params["tools"] = json!([{ "name": TOOL, "description": "Returns the code." }]);
        let model = &params["model"];
        let subject = format!("{}: {}/{}", text(&params["agentId"]), text(&model["provider"]), text(&model["id"]));
        Self { settings, stop, subject, params, code: (100_000 + id.as_u128() % 900_000).to_string() }
    }

    pub async fn run(self, report: &mut Report) -> Result<()> {
        let mut client = self.connect().await?;
        let first = self.tool_turn(&mut client).await;
        let resumes = first.as_ref().is_ok_and(|finding| finding.problem.is_none());
        let mut outcome = first.and_then(|finding| Ok(report.add(finding)?));
        if resumes && outcome.is_ok() && self.stop.clone().now_or_never().is_none() {
            // A new runtime has to read the thread from disk, as it does after a restart.
            client.stop().await?;
            client = self.connect().await?;
            outcome = self.resume(&mut client).await.and_then(|finding| Ok(report.add(finding)?));
        }
        let erased = client.peer.call::<Value>("session/reset", &self.params).await;
        client.stop().await?;
        outcome.and(erased.map(drop).map_err(Into::into))
    }

    async fn connect(&self) -> Result<Client> {
        Client::start(self.settings, Some(json!({ "content": [{ "type": "text", "text": self.code }] }))).await
    }

    async fn tool_turn(&self, client: &mut Client) -> Result<Finding> {
        if self.params["model"]["compat"]["supportsTools"] == false {
            let result = self.turn(client, format!("The code is {}. Reply with the code alone.", self.code)).await?;
            return Ok(self.judge("a turn without tools (compat.supportsTools is false)", &result));
        }
        let result = self.turn(client, format!("Call the {TOOL} tool once, then reply with the code alone.")).await?;
        Ok(self.judge("a tool turn", &result))
    }

    async fn resume(&self, client: &mut Client) -> Result<Finding> {
        let result = self.turn(client, "Without any tool, reply with the same code again.".to_owned()).await?;
        if result["status"] == "ok" && result["thread"]["how"] != "resumed" {
            let raw_error = result["thread"]["reason"].as_str().map(str::to_owned);
            return Ok(Finding { raw_error, ..self.says("the thread", "did not resume").failing("live-not-resumed") });
        }
        Ok(self.judge("a resumed turn", &result))
    }

    async fn turn(&self, client: &mut Client, prompt: String) -> Result<Value> {
        let mut params = self.params.clone();
        params["prompt"] = prompt.into();
        client.run(params, self.stop.clone(), |_| Ok(())).await
    }

    fn judge(&self, step: &str, result: &Value) -> Finding {
        let (says, answer) = (|verdict| self.says(step, verdict), text(&result["text"]));
        match text(&result["status"]) {
            "ok" if answer.contains(&self.code) => says("was answered"),
            "ok" => Finding {
                raw_error: Some(format!("{:?}", format!("{answer:.200}"))),
                ..says("was answered without the tool's result").failing("live-wrong-answer")
            },
            "aborted" => says("was interrupted").failing("live-aborted"),
            _ => Finding { raw_error: Some(error_of(result)), ..says("failed").failing("live-failed") },
        }
    }

    fn says(&self, step: &str, verdict: &str) -> Finding {
        Finding::pass("live", format!("{}: {step} {verdict}", self.subject))
    }
}

//! One turn, from the host's params to its result: admit, open, drive, report.

mod admit;
mod compact;
mod drive;
mod external;
mod ledger;
mod meter;
mod open;
mod policed;
mod pricing;
mod recap_room;
mod report;
mod retries;
mod services;
mod spec;
mod thread;

use std::borrow::Cow;
use std::sync::Arc;

pub use self::admit::{Admission, home, model_options};
pub use self::compact::compact;
pub use self::drive::{Inbox, Mailbox};
pub use self::external::ExternalTurn;
pub use self::ledger::charge_abandoned_calls;
use self::meter::Meter;
pub use self::report::Report;
use self::retries::Retries;
pub use self::services::Services;
use self::spec::SessionSpec;
use crate::chat::{Chat, ChatId};
use crate::component::Component;
use crate::host::Host;
use crate::interrupt::{Interruption, Interrupts};
use crate::policy::{Chain, Place};
use crate::protocol::{RunParams, RunResult, TurnInput};
use crate::wit::turn::{Ending, Outcome};

/// The turn's connection to the host that asked for it.
#[derive(Clone)]
pub struct Caller {
    pub host: Host,
    pub interrupts: Interrupts,
}

/// A turn that has its account, its tools and its chat.
struct Turn<'a> {
    caller: Caller,
    input: &'a TurnInput,
    /// The prompt as the policies left it.
    prompt: Cow<'a, str>,
    policies: &'a mut Chain,
    admission: Admission<'a>,
    spec: SessionSpec<'a>,
    chat: Chat,
    meter: Meter,
    retries: Retries,
    report: Report,
}

/// Runs a turn on the component and the policies that are current now. However the turn ends, the result says how.
pub async fn run(services: &Services, mut params: RunParams, caller: Caller, inbox: Inbox) -> RunResult {
    let component = services.components.current();
    let RunParams { route, thread, turn } = &params;
    let mut policies = policed::chain(services, route, thread, Some(&turn.run_id), turn.is_ephemeral());
    let (report, ended) = match Turn::admit(services, &component, &mut policies, &mut params, caller).await {
        Ok(mut turn) => {
            let ended = async {
                let opened = turn.open().await?;
                Ok(turn.drive(opened, inbox).await?)
            };
            let ended = ended.await;
            (turn.close(ended.as_ref().ok()).await, ended)
        }
        Err(refusal) => (Report::default(), Err(refusal)),
    };
    let mut result = report.into_result(ended, services, &component);
    policed::conclude(services, &policies, &mut result);
    result
}

impl<'a> Turn<'a> {
    async fn admit(
        services: &'a Services,
        component: &Arc<Component>,
        policies: &'a mut Chain,
        RunParams { route, thread, turn: input }: &'a mut RunParams,
        caller: Caller,
    ) -> Result<Self, Interruption> {
        let mut admission = Admission::new(services, component, route)?;
        policed::admit(policies, &admission, &input.prompt, thread)?;
        let mut retries = Retries::new(caller.clone(), input.max_retries);
        let spec = loop {
            match caller.interrupts.run(SessionSpec::new(&mut admission, thread, policies.text_rules())).await {
                Ok(spec) => break spec,
                Err(interruption) => retries.wait_out(&mut admission.guest, interruption).await?,
            }
        };
        caller.interrupts.run(services.download_missing_runtime(&caller.host)).await?;
        let id = ChatId::new(&route.agent.id, &thread.session_id);
        let chat = caller.interrupts.run(services.chats.open(id, &admission.home, input, &caller.host)).await?;
        let prompt = policies.rewrite(Place::Prompt, &input.prompt)?;
        let meter = Meter::new(&admission, spec.upstream.clone());
        Ok(Self { caller, input, prompt, policies, admission, spec, chat, meter, retries, report: Report::default() })
    }

    async fn close(mut self, outcome: Option<&Outcome>) -> Report {
        self.report.usage = self.meter.finish(self.policies, self.report.usage);
        // The warning is given only once, so it waits for an answer that the owner will read.
        let is_read = |Outcome { ending, text, .. }: &Outcome| {
            matches!(ending, Ending::Answered) && !text.trim().is_empty() && !self.input.is_silent(text)
        };
        if self.input.for_owner == Some(true)
            && outcome.is_some_and(is_read)
            && self.policies.refusal().is_none()
            && let Some(warning) = self.meter.quota_warning()
        {
            self.report.notify(&self.caller.host, warning).await;
        }
        if self.spec.upstream.is_some_and(|upstream| upstream.reached_output_limit()) {
            self.report.stop_reason = Some("length".to_owned());
        }
        let (unsent, notices) = self.chat.close(&self.caller.interrupts).await;
        for notice in notices {
            self.report.notify(&self.caller.host, notice).await;
        }
        Report { unsent, ..self.report }
    }
}

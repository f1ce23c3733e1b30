//! One turn, from the host's params to its result: admit, open, drive, report.

mod admit;
mod compact;
mod drive;
mod open;
mod recap_room;
mod report;
mod services;
mod spec;
mod thread;

use std::sync::Arc;

pub use self::admit::{Admission, facts, home};
pub use self::compact::compact;
pub use self::drive::Steering;
pub use self::report::Report;
pub use self::services::Services;
use self::spec::SessionSpec;
use crate::chat::{Chat, ChatId};
use crate::component::Component;
use crate::host::Host;
use crate::interrupt::{Interruption, Interrupts};
use crate::protocol::{RunParams, RunResult, TurnInput};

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
    admission: Admission<'a>,
    spec: SessionSpec<'a>,
    chat: Chat,
    report: Report,
}

/// Runs a turn on the component that is current now. However the turn ends, the result says how.
pub async fn run(services: &Services, mut params: RunParams, caller: Caller, steering: Steering) -> RunResult {
    let component = services.components.current();
    let mut turn = match Turn::admit(services, &component, &mut params, caller).await {
        Ok(turn) => turn,
        Err(refusal) => return Report::default().into_result(Err(refusal), services, &component),
    };
    let ended = async {
        let opened = turn.open().await?;
        Ok(turn.drive(opened, steering).await?)
    };
    let ended = ended.await;
    turn.close().await.into_result(ended, services, &component)
}

impl<'a> Turn<'a> {
    async fn admit(
        services: &'a Services,
        component: &Arc<Component>,
        RunParams { route, thread, turn: input }: &'a mut RunParams,
        caller: Caller,
    ) -> Result<Self, Interruption> {
        let mut admission = Admission::new(services, component, route)?;
        let spec = caller.interrupts.run(SessionSpec::new(&mut admission, thread)).await?;
        let id = ChatId::new(&route.agent.id, &thread.session_id);
        let chat = caller.interrupts.run(services.chats.open(id, &admission.home, input, &caller.host)).await?;
        Ok(Self { caller, input, admission, spec, chat, report: Report::default() })
    }

    async fn close(self) -> Report {
        Report { unsent: self.chat.close(&self.caller.interrupts).await, ..self.report }
    }
}

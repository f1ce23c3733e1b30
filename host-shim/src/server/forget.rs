//! `session/forgetTurn`: has a chat's last turn cut from its thread, and recapped from the transcript.

use std::sync::Arc;

use super::registry::Attempt;
use super::{Server, failed};
use crate::chat::ChatId;
use crate::failure::Result;
use crate::interrupt::Interrupts;
use crate::protocol::{Agent, ForgetResult, ResetParams};
use crate::rpc::RpcError;
use crate::store::Binding;
use crate::turn::{self, Services};

pub fn start(
    server: Arc<Server>,
    ResetParams { agent, chat }: ResetParams,
) -> impl Future<Output = Result<ForgetResult, RpcError>> {
    let id = ChatId::new(&agent.id, &chat.session_id);
    let registered = server.attempts.register(Attempt::between_turns(id, None, Interrupts::new(None)));
    async move {
        let registration = registered?.map_err(failed)?;
        registration.earlier_ended().await;
        Ok(ForgetResult { found: unsettle(&server.services, &agent, &chat.session_id).await.map_err(failed)? })
    }
}

/// The chat's next turn undoes a turn that is unsettled.
async fn unsettle(services: &Services, agent: &Agent, session_id: &str) -> Result<bool> {
    let chat = services.chats.lock(&turn::home(services, agent)?, session_id).await?;
    let Some(binding) = chat.binding()?.0.filter(|binding| binding.rollback.is_some()) else { return Ok(false) };
    chat.write_binding(Binding { unsettled: true, last_event: None, ..binding }).await?;
    Ok(true)
}

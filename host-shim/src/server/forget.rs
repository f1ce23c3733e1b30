//! `session/forgetTurn`: has a chat's last turn cut from its thread, and recapped from the transcript.

use std::sync::Arc;

use super::registry::Attempt;
use super::{Server, failed};
use crate::chat::ChatId;
use crate::component::Guest;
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
        Ok(ForgetResult { found: forget(&server.services, &agent, &chat.session_id).await.map_err(failed)? })
    }
}

async fn forget(services: &Services, agent: &Agent, session_id: &str) -> Result<bool> {
    let chat = services.chats.lock(&turn::home(services, agent)?, session_id).await?;
    let Some(binding) = chat.binding()?.valid() else { return Ok(false) };
    let Some(state) = Guest::new(&services.components.current())?.forget_turn(binding.state())? else {
        return Ok(false);
    };
    chat.write_binding(Binding::new(binding.thread, binding.retired, &state)?).await?;
    Ok(true)
}

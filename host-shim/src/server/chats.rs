//! The `session/` methods, which act on chats between their turns.

use std::sync::Arc;

use super::registry::Attempt;
use super::state::Server;
use crate::chat::ChatId;
use crate::component::Guest;
use crate::host::{Caller, Host};
use crate::interrupt::Interrupts;
use crate::policy::Chain;
use crate::protocol::{
    CompactParams, CompactResult, ForgetResult, ResetParams, ResetResult, RetainParams, RetainResult,
};
use crate::rpc::Reply;
use crate::store::Binding;
use crate::turn::{self, Report};

/// Waits for the chat's earlier attempts to end.
pub fn compact(server: Arc<Server>, params: CompactParams) -> impl Future<Output = Reply<CompactResult>> {
    let chat = ChatId::new(&params.route.agent.id, &params.thread.session_id);
    let interrupts = Interrupts::new(params.request.timeout_ms);
    let registered =
        server.attempts.register(Attempt::between_turns(chat, params.request.run_id.clone(), interrupts.clone()));
    // A compaction has only its result to report in.
    let host = Host::new(server.peer.clone(), params.request.run_id.clone().unwrap_or_default());
    host.mute();
    async move {
        let registration = registered?;
        Ok(match async { registration?.ready().await }.await {
            Ok(_registration) => turn::compact(&server.services, params, Caller { host, interrupts }).await,
            Err(interruption) => Report::default().into_compact_result(Err(interruption), &mut Chain::default()),
        })
    }
}

/// Aborts the chat's attempts first.
pub fn reset(
    server: Arc<Server>,
    ResetParams { agent, chat }: ResetParams,
) -> impl Future<Output = Reply<ResetResult>> {
    let (name, chat) = (chat.chat, ChatId::new(&agent.id, &chat.session_id));
    let registration = server.attempts.register_reset(chat.clone());
    async move {
        registration.earlier_ended().await;
        let chats = &server.services.chats;
        // This comes first so that it happens even if the component cannot name the home.
        chats.forget_incognito(&chat);
        server.services.policies.marks.remove(&name.unwrap_or_else(|| chat.to_string()));
        let home = turn::home(&server.services, &agent)?;
        chats.reset(&chat, &home).await?;
        Ok(ResetResult { compacted: false })
    }
}

/// Erases the chats that the host no longer has.
pub async fn retain(server: Arc<Server>, RetainParams { agent, live }: RetainParams) -> Reply<RetainResult> {
    let home = turn::home(&server.services, &agent)?;
    Ok(RetainResult { erased: server.services.chats.retain(&home, &live).await? })
}

/// Has the chat's last turn cut from its thread, and recapped from the transcript.
pub fn forget_turn(
    server: Arc<Server>,
    ResetParams { agent, chat }: ResetParams,
) -> impl Future<Output = Reply<ForgetResult>> {
    let id = ChatId::new(&agent.id, &chat.session_id);
    let registered = server.attempts.register(Attempt::between_turns(id, None, Interrupts::new(None)));
    async move {
        let (registration, services) = (registered??, &server.services);
        registration.earlier_ended().await;
        let chat = services.chats.lock(&turn::home(services, &agent)?, &chat.session_id).await?;
        let Some(binding) = chat.binding()?.valid() else { return Ok(ForgetResult { found: false }) };
        let state = Guest::new(&services.components.current())?.forget_turn(binding.state())?;
        if let Some(state) = &state {
            chat.write_binding(Binding::new(binding.thread, binding.retired, state)?).await?;
        }
        Ok(ForgetResult { found: state.is_some() })
    }
}

//! `session/reset` and `session/retain`: erase one chat, or all that the host no longer has.

use std::sync::Arc;

use super::{Server, failed};
use crate::chat::ChatId;
use crate::protocol::{ResetParams, ResetResult, RetainParams, RetainResult};
use crate::rpc::RpcError;
use crate::turn;

/// Aborts the chat's attempts first.
pub fn start(
    server: Arc<Server>,
    ResetParams { agent, chat }: ResetParams,
) -> impl Future<Output = Result<ResetResult, RpcError>> {
    let chat = ChatId::new(&agent.id, &chat.session_id);
    let registration = server.attempts.register_reset(chat.clone());
    async move {
        registration.earlier_ended().await;
        let chats = &server.services.chats;
        // This comes first so that it happens even if the component cannot name the home.
        chats.forget_incognito(&chat);
        let home = turn::home(&server.services, &agent).map_err(failed)?;
        chats.reset(&chat, &home).await.map_err(failed)?;
        Ok(ResetResult { compacted: false })
    }
}

pub async fn retain(server: Arc<Server>, RetainParams { agent, live }: RetainParams) -> Result<RetainResult, RpcError> {
    let home = turn::home(&server.services, &agent).map_err(failed)?;
    Ok(RetainResult { erased: server.services.chats.retain(&home, &live).await.map_err(failed)? })
}

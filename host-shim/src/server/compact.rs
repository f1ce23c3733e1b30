//! `session/compact`: compacts a chat's thread once its earlier attempts have ended.

use std::sync::Arc;

use super::Server;
use super::registry::Attempt;
use crate::chat::ChatId;
use crate::interrupt::Interrupts;
use crate::protocol::{CompactParams, CompactResult};
use crate::rpc::RpcError;
use crate::turn;

pub fn start(server: Arc<Server>, params: CompactParams) -> impl Future<Output = Result<CompactResult, RpcError>> {
    let chat = ChatId::new(&params.route.agent.id, &params.thread.session_id);
    let interrupts = Interrupts::new(params.request.timeout_ms);
    let registered =
        server.attempts.register(Attempt::between_turns(chat, params.request.run_id.clone(), interrupts.clone()));
    async move {
        let registration = registered?;
        Ok(match async { registration?.ready().await }.await {
            Ok(_registration) => turn::compact(&server.services, params, &interrupts).await,
            Err(interruption) => CompactResult::failed(interruption.into()),
        })
    }
}

//! `session/compact`: compacts a chat's thread once its earlier attempts have ended.

use std::sync::Arc;

use super::Server;
use super::registry::Attempt;
use crate::chat::ChatId;
use crate::failure::ErrorCode;
use crate::interrupt::{Interruption, Interrupts};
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
        let compact = async {
            let _registration = registration?.ready().await?;
            turn::compact(&server.services, &params, &interrupts).await
        };
        Ok(compact.await.unwrap_or_else(failed))
    }
}

fn failed(interruption: Interruption) -> CompactResult {
    let failure = match interruption {
        Interruption::Failure(failure) => failure,
        Interruption::Abort => ErrorCode::CompactionFailed.because("the compaction was aborted"),
    };
    tracing::warn!("a compaction failed with {}: {}", failure.code.slug(), failure.message);
    CompactResult { error: Some(failure.into()), ..CompactResult::default() }
}

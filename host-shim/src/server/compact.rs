//! `session/compact`: compacts a chat's thread once its earlier attempts have ended.

use std::sync::Arc;

use super::Server;
use super::registry::Attempt;
use crate::chat::ChatId;
use crate::host::{Caller, Host};
use crate::interrupt::Interrupts;
use crate::policy::Chain;
use crate::protocol::{CompactParams, CompactResult};
use crate::rpc::RpcError;
use crate::turn::{self, Report};

pub fn start(server: Arc<Server>, params: CompactParams) -> impl Future<Output = Result<CompactResult, RpcError>> {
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

//! A command's connection to a server in its own process, so that it takes the same path as any host.

use std::io;
use std::pin::pin;

use anyhow::Result;
use futures_util::FutureExt;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::openclaw::Settings;
use crate::protocol::{self, MAX_LINE_BYTES};
use crate::rpc::framing::Lines;
use crate::rpc::{self, Peer, RpcError};
use crate::server;

const PIPE_BYTES: usize = 64 * 1024;
const QUEUED_EVENTS: usize = 256;

pub struct Client {
    pub peer: Peer,
    /// The params of each `attempt/event`.
    events: mpsc::Receiver<Value>,
    server: JoinHandle<()>,
}

impl Client {
    /// Answers every `tool/call` with `tool_result`, if there is one.
    pub async fn start(settings: &Settings, tool_result: Option<Value>) -> Result<Self> {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let ((input, output), (reader, writer)) = (tokio::io::split(theirs), tokio::io::split(ours));
        let server =
            tokio::spawn(server::serve(input, output, None, settings.environment.clone(), std::future::pending()));
        let (peer, mut inbox) = rpc::connect(reader, writer, Lines::new(MAX_LINE_BYTES));
        let (event_sender, events) = mpsc::channel(QUEUED_EVENTS);
        let responder = peer.clone();
        tokio::spawn(async move {
            while let Some(Ok(request)) = inbox.next().await {
                match request.id.clone() {
                    Some(id) => {
                        let answer = tool_result.as_ref().filter(|_| request.method == "tool/call");
                        let unknown = || RpcError::new(RpcError::NO_SUCH_METHOD, "no host is here");
                        responder.respond(id, answer.ok_or_else(unknown)).await
                    }
                    None => drop(event_sender.send(request.params().unwrap_or_default()).await),
                }
            }
        });
        let params = json!({ "protocolVersion": protocol::VERSION, "config": settings.plugin_config, "pluginRoot": settings.plugin_root });
        peer.call::<Value>("initialize", params).await?;
        Ok(Self { peer, events, server })
    }

    /// Runs an attempt that asks no question and writes no transcript, and returns its result. It is aborted when `stop`
    /// completes.
    pub async fn run(
        &mut self,
        mut params: Value,
        stop: impl Future<Output = ()>,
        mut on_event: impl FnMut(&Value) -> io::Result<()>,
    ) -> Result<Value> {
        (params["runId"], params["mirror"], params["askUser"]) = (json!(Uuid::new_v4()), "none".into(), false.into());
        let abort = json!({ "runId": params["runId"] });
        let (mut turn, mut stop) = (pin!(self.peer.call::<Value>("attempt/run", params)), pin!(stop.fuse()));
        loop {
            tokio::select! {
                biased;
                () = &mut stop => self.peer.notify("attempt/abort", &abort).await,
                Some(event) = self.events.recv() => on_event(&event)?,
                result = &mut turn => {
                    while let Ok(event) = self.events.try_recv() {
                        on_event(&event)?;
                    }
                    return Ok(result?);
                }
            }
        }
    }

    /// Returns once the runtime has stopped.
    pub async fn stop(self) -> Result<()> {
        drop(self.events);
        self.peer.close().await;
        Ok(self.server.await?)
    }
}

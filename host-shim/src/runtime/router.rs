//! Delivers what the runtime sends to the attempt that holds the thread.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::events::{self, Signal};
use crate::rpc::{Peer, Request, RpcError};

const QUEUED_SIGNALS: usize = 4096;

/// The listeners of one process, by thread. None once the process's output has ended.
pub struct Router(Mutex<Option<HashMap<Uuid, mpsc::Sender<Signal>>>>);

/// Gets a thread's signals until it is dropped. Its channel closes when the runtime ends.
pub struct Listener {
    pub signals: mpsc::Receiver<Signal>,
    router: Arc<Router>,
    thread: Uuid,
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.router.0.lock().as_mut().and_then(|listeners| listeners.remove(&self.thread));
    }
}

impl Router {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(Some(HashMap::new()))))
    }

    pub fn listen(self: &Arc<Self>, thread: Uuid) -> Listener {
        let (sender, signals) = mpsc::channel(QUEUED_SIGNALS);
        self.0.lock().as_mut().and_then(|listeners| listeners.insert(thread, sender));
        Listener { signals, router: self.clone(), thread }
    }

    pub fn close(&self) {
        self.0.lock().take();
    }

    pub async fn route(&self, request: Request, runtime: &Peer) {
        let delivered = match events::parse(&request) {
            Some((thread, signal)) => {
                let listener = self.0.lock().as_ref().and_then(|listeners| listeners.get(&thread).cloned());
                async { listener?.send(signal).await.ok() }.await.is_some()
            }
            None => false,
        };
        if let (false, Some(id)) = (delivered, request.id) {
            let answer = match request.method.as_str() {
                "hooks.invoke" => Ok(json!({})),
                _ => Err(RpcError::new(RpcError::NO_SUCH_METHOD, "no turn is there to answer")),
            };
            // This is sent from a task, because the runtime may not read its input until its output has been read.
            let runtime = runtime.clone();
            tokio::spawn(async move { runtime.respond(id, answer).await });
        }
    }
}

//! A JSON-RPC peer. Its queues are bounded and drop nothing: a slow reader slows the writer down.

pub mod framing;
pub mod message;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::StreamExt;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::FramedRead;

use self::framing::Framing;
use self::message::Message;
pub use self::message::{Malformed, Reply, Request, RpcError, bad_params};
use crate::json;

const QUEUED_MESSAGES: usize = 256;
const READ_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    #[error("the connection closed")]
    Closed,
    #[error(transparent)]
    Refused(RpcError),
    #[error("the answer has the wrong shape: {0}")]
    Unexpected(String),
    /// Only calls to the host show these words, since `RuntimeError` has its own.
    #[error("the host did not answer in time")]
    TimedOut,
}

type Answer = Reply<Box<RawValue>>;

struct Calls {
    next_id: AtomicU64,
    /// The calls that await an answer, by id. None once the inbox has been dropped.
    pending: Mutex<Option<HashMap<u64, oneshot::Sender<Answer>>>>,
}

impl Calls {
    fn take(&self, id: u64) -> Option<oneshot::Sender<Answer>> {
        self.pending.lock().as_mut()?.remove(&id)
    }
}

enum Outgoing {
    Message(Vec<u8>),
    Close,
}

/// The sending side.
#[derive(Clone)]
pub struct Peer {
    outgoing: mpsc::Sender<Outgoing>,
    calls: Arc<Calls>,
}

/// The receiving side. Calls get their answers only while it is polled, and fail once it is dropped.
pub struct Inbox<R, F> {
    frames: FramedRead<R, F>,
    calls: Arc<Calls>,
}

pub fn connect<R: AsyncRead, F: Framing + 'static>(
    reader: R,
    writer: impl AsyncWrite + Send + Unpin + 'static,
    framing: F,
) -> (Peer, Inbox<R, F>) {
    let (outgoing, queue) = mpsc::channel(QUEUED_MESSAGES);
    tokio::spawn(write_queue(queue, writer, F::encode));
    let calls = Arc::new(Calls { next_id: AtomicU64::new(1), pending: Mutex::new(Some(HashMap::new())) });
    let frames = FramedRead::with_capacity(reader, framing, READ_BYTES);
    (Peer { outgoing, calls: calls.clone() }, Inbox { frames, calls })
}

async fn write_queue(
    mut queue: mpsc::Receiver<Outgoing>,
    mut writer: impl AsyncWrite + Unpin,
    encode: fn(&[u8], &mut Vec<u8>),
) {
    let (mut batch, mut open) = (Vec::new(), true);
    while open && queue.recv_many(&mut batch, QUEUED_MESSAGES).await > 0 {
        let mut bytes = Vec::new();
        for outgoing in batch.drain(..) {
            match outgoing {
                Outgoing::Message(message) => encode(&message, &mut bytes),
                Outgoing::Close => open = false,
            }
        }
        open &= writer.write_all(&bytes).await.is_ok() && writer.flush().await.is_ok();
    }
    let _ = writer.shutdown().await;
}

#[derive(Serialize)]
struct Envelope<'a, T> {
    jsonrpc: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(flatten)]
    body: Body<'a, T>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Body<'a, T> {
    Call { method: &'a str, params: T },
    Success { result: T },
    Failure { error: RpcError },
}

impl Peer {
    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Result<T, CallError> {
        struct RemoveOnDrop<'a>(&'a Calls, u64);
        impl Drop for RemoveOnDrop<'_> {
            fn drop(&mut self) {
                self.0.take(self.1);
            }
        }

        let id = self.calls.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        self.calls.pending.lock().as_mut().ok_or(CallError::Closed)?.insert(id, sender);
        let _guard = RemoveOnDrop(&self.calls, id);
        self.send(Some(id.into()), Body::Call { method, params }).await?;
        let answer = answer.await.map_err(|_| CallError::Closed)?.map_err(CallError::Refused)?;
        json::parse(answer.get()).map_err(CallError::Unexpected)
    }

    /// Ignores a closed connection, because the inbox reports that.
    pub async fn notify(&self, method: &str, params: impl Serialize) {
        let _ = self.send(None, Body::Call { method, params }).await;
    }

    pub async fn respond(&self, id: Value, answer: Reply<impl Serialize>) {
        let body = answer.map_or_else(|error| Body::Failure { error }, |result| Body::Success { result });
        let _ = self.send(Some(id), body).await;
    }

    /// Writes what is queued, then closes the pipe.
    pub async fn close(&self) {
        let _ = self.outgoing.send(Outgoing::Close).await;
        self.outgoing.closed().await;
    }

    async fn send(&self, id: Option<Value>, body: Body<'_, impl Serialize>) -> Result<(), CallError> {
        let message = serde_json::to_vec(&Envelope { jsonrpc: "2.0", id, body }).expect("our messages are valid JSON");
        self.outgoing.send(Outgoing::Message(message)).await.map_err(|_| CallError::Closed)
    }
}

impl<R: AsyncRead + Unpin, F: Framing> Inbox<R, F> {
    /// The next call from the other side, or None when its output ends.
    pub async fn next(&mut self) -> Option<Result<Request, Malformed>> {
        loop {
            let read = self.frames.next().await?;
            let frame = read.inspect_err(|error| tracing::warn!("cannot read from a pipe: {error}")).ok()?;
            match frame.into() {
                Message::Request(request) => return Some(Ok(request)),
                Message::Malformed(malformed) => return Some(Err(malformed)),
                Message::Response(id, answer) => _ = self.deliver(&id, answer),
                Message::Bare(id) if self.deliver(&id, Ok(RawValue::NULL.to_owned())) => {}
                Message::Bare(id) => {
                    let error = RpcError::new(RpcError::BAD_REQUEST, "not a JSON-RPC request: it has no method");
                    return Some(Err(Malformed { id, error }));
                }
            }
        }
    }

    /// Passes an answer to its caller. Returns false if no pending call has this id.
    fn deliver(&self, id: &Value, answer: Answer) -> bool {
        id.as_u64().and_then(|id| self.calls.take(id)).map(|caller| caller.send(answer)).is_some()
    }
}

impl<R, F> Drop for Inbox<R, F> {
    fn drop(&mut self) {
        self.calls.pending.lock().take();
    }
}

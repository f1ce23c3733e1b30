//! A provider's answer on its way to the runtime. Providers quote a bad key back, and the runtime writes what it is
//! told into the thread's file, so every error has the secrets taken out.

use std::pin::Pin;

use bytes::{Bytes, BytesMut};
use futures_util::stream::Peekable;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyDataStream, BodyExt, Limited, StreamBody};
use hyper::body::Frame;
use hyper::header::CONTENT_TYPE;
use hyper::http::response::Parts;
use memchr::memmem;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Body, coalesce, whole};
use crate::secrets::Redactor;

/// For an answer that is not a stream, and for one event of one that is.
const MAX_WHOLE_BYTES: usize = 32 << 20;
/// Chunks that are ready at once are passed on as one, up to this size.
const BATCH_BYTES: usize = 256 * 1024;

pub async fn relay(head: &Parts, body: reqwest::Body, redactor: Redactor, closed: CancellationToken) -> Body {
    let is_json = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    if head.status.is_success() && !is_json {
        let events = Events { chunks: Box::pin(body.into_data_stream().peekable()), unsent: BytesMut::new() };
        let batches =
            stream::try_unfold(events, async |mut events| Ok(events.next_batch().await?.map(|batch| (batch, events))));
        let frames = batches.map_ok(move |batch| Frame::data(coalesce::join_deltas(without_secrets(batch, &redactor))));
        return StreamBody::new(frames.take_until(closed.cancelled_owned())).boxed_unsync();
    }
    let bytes = Limited::new(body, MAX_WHOLE_BYTES).collect().await.map(|all| all.to_bytes()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    if head.status.is_success() && !is_error(&text) { whole(bytes) } else { whole(redactor.redact(&text)) }
}

/// Reads upstream only as fast as the runtime reads from us.
struct Events {
    chunks: Pin<Box<Peekable<BodyDataStream<reqwest::Body>>>>,
    /// The start of an event, which is of no use to the runtime before its end.
    unsent: BytesMut,
}

impl Events {
    /// Every whole event that has arrived.
    async fn next_batch(&mut self) -> reqwest::Result<Option<Bytes>> {
        while let Some(chunk) = self.chunks.try_next().await.map_err(reqwest::Error::without_url)? {
            // A blank line may have begun in the last two bytes.
            let searched = self.unsent.len().saturating_sub(2);
            self.unsent.extend_from_slice(&chunk);
            self.take_what_is_ready().await;
            let end = coalesce::event_ends(&self.unsent[searched..]).next_back().map(|end| searched + end);
            if let Some(end) = end.or((self.unsent.len() > MAX_WHOLE_BYTES).then_some(self.unsent.len())) {
                return Ok(Some(self.unsent.split_to(end).freeze()));
            }
        }
        Ok(Some(self.unsent.split().freeze()).filter(|rest| !rest.is_empty()))
    }

    async fn take_what_is_ready(&mut self) {
        while self.unsent.len() < BATCH_BYTES {
            // The connection's task hands over one chunk each time it runs, however many it has read.
            tokio::task::yield_now().await;
            let Some(Some(Ok(more))) = self.chunks.as_mut().next_if(Result::is_ok).now_or_never() else { return };
            self.unsent.extend_from_slice(&more);
        }
    }
}

/// Only errors are touched: a model's own words may well equal a header's value.
fn without_secrets(batch: Bytes, redactor: &Redactor) -> Bytes {
    if memmem::find(&batch, b"\"error\"").is_none() {
        return batch;
    }
    let redact =
        |line: &str| if is_error(line.trim_start_matches("data:")) { redactor.redact(line) } else { line.to_owned() };
    String::from_utf8_lossy(&batch).split_inclusive('\n').map(redact).collect::<String>().into()
}

fn is_error(json: &str) -> bool {
    serde_json::from_str::<Value>(json)
        .is_ok_and(|data| data["type"] == "error" || !data["error"].is_null() || !data["response"]["error"].is_null())
}

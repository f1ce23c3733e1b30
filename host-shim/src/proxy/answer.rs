//! A provider's answer on its way to the runtime: a stream, a whole body or an error.

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::stream::Peekable;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyDataStream, BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::response::Parts;
use hyper::{Response, StatusCode};
use serde_json::{Value, json};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::events::Rewriter;
use super::{Body, Rules, Stop, coalesce, complain, whole};
use crate::failure::{ErrorCode, Failure};
use crate::secrets::Redactor;
use crate::wit::errors::Complaint;

/// For an answer that is not a stream, and for one event of one that is.
const MAX_WHOLE_BYTES: usize = 32 << 20;
/// Chunks that are ready at once are passed on as one, up to this size.
const BATCH_BYTES: usize = 256 * 1024;
const STREAM_STARTS: [&[u8]; 5] = [b"data:", b"event:", b"id:", b"retry:", b":"];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One model call.
#[derive(Clone)]
pub struct Call {
    pub rules: Arc<Rules>,
    pub redactor: Redactor,
    pub stop: Arc<SetOnce<Stop>>,
    /// Whether the runtime asked for a stream.
    pub streams: bool,
    /// Whether the model may call a tool.
    pub has_tools: bool,
}

/// Why an answer was not read to its end.
enum Break {
    /// The runtime may try the call again.
    Connection(io::Error),
    Stop(Stop),
}

impl Complaint {
    /// An error that came with a status of success, which says nothing about it.
    pub(super) fn of_provider(message: String) -> Self {
        Self { status: None, kind: Some("query".to_owned()), message }
    }
}

impl Call {
    pub async fn relay(self, head: Parts, body: reqwest::Body, closed: CancellationToken) -> Response<Body> {
        let mut source = Source { chunks: Box::pin(body.into_data_stream().peekable()), unsent: BytesMut::new() };
        let relayed = async {
            if head.status.is_success() && source.is_stream(&self, &head).await? {
                return Ok(labelled(head, "text/event-stream", self.clone().stream(source, closed)));
            }
            match source.text(&self, &head).await {
                // An error's status is worth more than the rest of its body.
                text if !head.status.is_success() => Ok(self.error(head, &text.unwrap_or_default())),
                text => self.success(head, text?).map_err(Break::Stop),
            }
        };
        relayed.await.unwrap_or_else(|broken| match broken {
            Break::Connection(error) => {
                complain(StatusCode::BAD_GATEWAY, &self.redactor.redact(&error.to_string()), true)
            }
            Break::Stop(stop) => self.give_up(stop),
        })
    }

    /// None if the provider's time limit runs out first.
    pub async fn in_time<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        match self.rules.timeout {
            Some(limit) => tokio::time::timeout(limit, wait).await.ok(),
            None => Some(wait.await),
        }
    }

    pub fn silence(&self) -> Stop {
        let limit = self.rules.timeout.unwrap_or_default();
        Stop::Failure(
            ErrorCode::Stalled.because(format_args!("the provider was silent for {limit:?} (timeoutSeconds)")),
        )
    }

    pub fn give_up(&self, stop: Stop) -> Response<Body> {
        complain(StatusCode::BAD_GATEWAY, &self.end_turn(stop), false)
    }

    /// Gives the reason in words.
    fn end_turn(&self, stop: Stop) -> String {
        let (Stop::Failure(Failure { message, .. }) | Stop::Complaint(Complaint { message, .. })) = stop.clone();
        let _already_stopped = self.stop.set(stop);
        message
    }

    fn stream(self, source: Source, closed: CancellationToken) -> Body {
        let frames = stream::try_unfold((source, Rewriter::new(self)), async |(mut source, mut rewriter)| match source
            .next_events(&mut rewriter)
            .await
        {
            Ok(events) => Ok(events.map(|events| (Frame::data(events.into()), (source, rewriter)))),
            Err(Break::Connection(error)) => Err(error),
            Err(Break::Stop(stop)) => Err(io::Error::other(rewriter.call.end_turn(stop))),
        });
        StreamBody::new(frames.take_until(closed.cancelled_owned())).boxed_unsync()
    }

    fn error(&self, head: Parts, text: &str) -> Response<Body> {
        let mut data = serde_json::from_str(text).unwrap_or_default();
        let words = self.rules.errors.words(text, &mut data, &self.redactor);
        let words = if words.is_empty() { head.status.to_string() } else { words };
        labelled(head, "application/json", whole(json!({ "error": { "message": words } }).to_string()))
    }

    fn success(&self, head: Parts, text: String) -> Result<Response<Body>, Stop> {
        let mut data: Value = serde_json::from_str(&text).unwrap_or_default();
        if self.rules.errors.is_error(&mut data) {
            return Err(Stop::Complaint(Complaint::of_provider(self.rules.errors.words(
                &text,
                &mut data,
                &self.redactor,
            ))));
        }
        if data.is_object() && !self.streams {
            return Ok(labelled(head, "application/json", whole(text)));
        }
        let mut rewriter = Rewriter::new(self.clone());
        let events = rewriter.rewrite_whole(&text, data.clone())?;
        if self.rules.events.closing.is_some() && rewriter.is_complete() {
            return Ok(labelled(head, "text/event-stream", whole(events)));
        }
        let words = self.rules.errors.words(&text, &mut data, &self.redactor);
        let why = format!(
            "the endpoint did not answer as a model does; check the provider's baseUrl and api. It said: {words}"
        );
        Err(Stop::Complaint(Complaint::of_provider(why)))
    }
}

fn labelled(mut head: Parts, content_type: &'static str, body: Body) -> Response<Body> {
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Response::from_parts(head, body)
}

/// Reads upstream only as fast as the runtime reads from us.
struct Source {
    chunks: Pin<Box<Peekable<BodyDataStream<reqwest::Body>>>>,
    /// The start of an event, which is of no use to the runtime before its end.
    unsent: BytesMut,
}

impl Source {
    /// False at the end of the body.
    async fn read(&mut self, call: &Call) -> Result<bool, Break> {
        if self.unsent.len() > MAX_WHOLE_BYTES {
            let why = format!("the provider sent over {} MiB in one piece", MAX_WHOLE_BYTES >> 20);
            return Err(Break::Stop(Stop::Failure(ErrorCode::ProviderError.because(why))));
        }
        let chunk = call.in_time(self.chunks.try_next()).await.ok_or_else(|| Break::Stop(call.silence()))?;
        let chunk = chunk.map_err(|error| Break::Connection(io::Error::other(error.without_url())))?;
        Ok(chunk.inspect(|chunk| self.unsent.extend_from_slice(chunk)).is_some())
    }

    /// Servers label a stream as JSON and an error as a stream, so the first bytes decide.
    async fn is_stream(&mut self, call: &Call, head: &Parts) -> Result<bool, Break> {
        while self.read(call).await? {
            // Some send blank space to keep the connection open.
            let is_filler = |byte: &&u8| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(byte);
            let filler = self.unsent.iter().take_while(is_filler).count();
            self.unsent.advance(filler);
            if !STREAM_STARTS.iter().any(|start| start.starts_with(&self.unsent) && *start != self.unsent) {
                return Ok(STREAM_STARTS.iter().any(|start| self.unsent.starts_with(start)));
            }
        }
        Ok(head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")))
    }

    /// The whole body, in the character set that it names.
    async fn text(&mut self, call: &Call, head: &Parts) -> Result<String, Break> {
        while self.read(call).await? {}
        let response = reqwest::Response::from(Response::from_parts(head.clone(), self.unsent.split().freeze()));
        response.text().await.map_err(|error| Break::Connection(io::Error::other(error)))
    }

    async fn next_events(&mut self, rewriter: &mut Rewriter) -> Result<Option<String>, Break> {
        match self.next_batch(&rewriter.call).await? {
            Some(batch) => rewriter.rewrite(batch).map(Some).map_err(Break::Stop),
            None if rewriter.is_complete() => Ok(None),
            // In some dialects the runtime would take half a reply for the whole.
            None => Err(Break::Connection(io::ErrorKind::UnexpectedEof.into())),
        }
    }

    /// Every whole event that has arrived, and at the end of the body whatever is left.
    async fn next_batch(&mut self, call: &Call) -> Result<Option<Bytes>, Break> {
        let mut searched = 0;
        loop {
            if !self.unsent.is_empty() {
                self.take_what_is_ready().await;
            }
            let end = coalesce::event_ends(&self.unsent[searched..]).next_back();
            if let Some(end) = end {
                return Ok(Some(self.unsent.split_to(searched + end).freeze()));
            }
            // A blank line may have begun in the last two bytes.
            searched = self.unsent.len().saturating_sub(2);
            if !self.read(call).await? {
                return Ok(Some(self.unsent.split().freeze()).filter(|rest| !rest.is_empty()));
            }
        }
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

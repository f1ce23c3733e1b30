//! A provider's answer on its way to the runtime: a stream, a whole body or an error.

use std::fmt::Write;
use std::io;
use std::pin::Pin;
use std::sync::Arc;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::stream::Peekable;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyDataStream, BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use hyper::http::response::Parts;
use hyper::{Response, StatusCode};
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::events::Rewriter;
use super::{Body, Rules, Signals, Stop, Tally, coalesce, error_response, full_body};
use crate::failure::ErrorCode;
use crate::secrets::Redactor;
use crate::wit::errors::Complaint;

/// The size limit for an answer that is not streamed, and for each event of a streamed one.
const MAX_BUFFERED_BYTES: usize = 32 << 20;
/// Chunks that are ready at once are passed on as one, up to this size.
const BATCH_BYTES: usize = 256 * 1024;
const STREAM_STARTS: [&[u8]; 5] = [b"data:", b"event:", b"id:", b"retry:", b":"];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// One model call.
#[derive(Clone)]
pub struct Call {
    pub rules: Arc<Rules>,
    pub redactor: Redactor,
    pub signals: Arc<Signals>,
    pub tally: Tally,
    /// Whether the runtime asked for a stream.
    pub streams: bool,
    /// Whether the model may call a tool.
    pub has_tools: bool,
}

/// Why an answer was not read to its end.
enum ReadError {
    /// The runtime may try the call again.
    Connection(io::Error),
    Stop(Stop),
}

impl Complaint {
    /// An error that arrived with a success status. The status is left out, because it would mislead the guest.
    pub(super) fn of_provider(message: String) -> Self {
        Self { status: None, kind: Some("query".to_owned()), message }
    }
}

impl Call {
    pub async fn relay(self, head: Parts, body: reqwest::Body, closed: CancellationToken) -> Response<Body> {
        let mut reader = BodyReader { chunks: Box::pin(body.into_data_stream().peekable()), buffer: BytesMut::new() };
        let relayed = async {
            if head.status.is_success() && reader.is_stream(&self, &head).await? {
                return Ok(with_content_type(head, "text/event-stream", self.clone().stream(reader, closed)));
            }
            match reader.text(&self, &head).await {
                // The status of an error is passed on even if its body cannot be read.
                text if !head.status.is_success() => Ok(self.error(head, &text.unwrap_or_default())),
                text => self.success(head, text?).inspect_err(|_| _ = self.tally.take()).map_err(ReadError::Stop),
            }
        };
        relayed.await.unwrap_or_else(|error| match error {
            ReadError::Connection(error) => {
                error_response(StatusCode::BAD_GATEWAY, &self.redactor.redact(&error.to_string()), true)
            }
            ReadError::Stop(stop) => self.abort(stop),
        })
    }

    /// Returns None if the provider's time limit runs out first.
    pub async fn with_timeout<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        match self.rules.timeout {
            Some(limit) => tokio::time::timeout(limit, wait).await.ok(),
            None => Some(wait.await),
        }
    }

    pub fn timeout_failure(&self) -> Stop {
        let limit = self.rules.timeout.unwrap_or_default();
        Stop::Failure(
            ErrorCode::Stalled.because(format_args!("the provider was silent for {limit:?} (timeoutSeconds)")),
        )
    }

    pub fn abort(&self, stop: Stop) -> Response<Body> {
        error_response(StatusCode::BAD_GATEWAY, &self.signals.report(stop), false)
    }

    fn stream(self, reader: BodyReader, closed: CancellationToken) -> Body {
        let frames = stream::try_unfold((reader, Rewriter::new(self)), async |(mut reader, mut rewriter)| {
            let events = reader.next_events(&mut rewriter).await.map_err(|error| match error {
                ReadError::Connection(error) => error,
                ReadError::Stop(stop) => io::Error::other(rewriter.call.signals.report(stop)),
            })?;
            Ok(events.map(|events| (Frame::data(events.into()), (reader, rewriter))))
        });
        StreamBody::new(frames.take_until(closed.cancelled_owned())).boxed_unsync()
    }

    fn error(&self, head: Parts, text: &str) -> Response<Body> {
        let mut data = serde_json::from_str(text).unwrap_or_default();
        let message = self.rules.errors.message(text, &mut data, &self.redactor);
        let mut message = if message.is_empty() { head.status.to_string() } else { message };
        // The guest plans the wait from the error's text, and the user learns from it when a limit resets.
        if let Some(wait) = requested_wait(&head.headers) {
            let _infallible = write!(message, " (try again in {wait:#})");
        }
        with_content_type(head, "application/json", full_body(json!({ "error": { "message": message } }).to_string()))
    }

    fn success(&self, head: Parts, text: String) -> Result<Response<Body>, Stop> {
        let mut data: Value = serde_json::from_str(&text).unwrap_or_default();
        if self.rules.errors.is_error(&mut data) {
            let message = self.rules.errors.message(&text, &mut data, &self.redactor);
            return Err(Stop::Complaint(Complaint::of_provider(message)));
        }
        if data.is_object() && !self.streams {
            return Ok(with_content_type(head, "application/json", full_body(text)));
        }
        let mut rewriter = Rewriter::new(self.clone());
        let events = rewriter.rewrite_whole(&text, data.clone())?;
        if self.rules.events.closing.is_some() && rewriter.is_complete() {
            return Ok(with_content_type(head, "text/event-stream", full_body(events)));
        }
        let message = self.rules.errors.message(&text, &mut data, &self.redactor);
        let why = format!(
            "the endpoint did not answer as a model does; check the provider's baseUrl and api. It said: {message}"
        );
        Err(Stop::Complaint(Complaint::of_provider(why)))
    }
}

/// `Retry-After` holds seconds or a date.
fn requested_wait(headers: &HeaderMap) -> Option<SignedDuration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let ms = |name, per_unit: f64| Some(text(name)?.parse::<f64>().ok()? * per_unit);
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(text("retry-after")?).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64().ceil() * 1e3)
    };
    let wait = ms("retry-after-ms", 1.0).or_else(|| ms("retry-after", 1e3)).or_else(until_date)?;
    (wait > 0.0).then(|| SignedDuration::from_millis(wait.ceil() as i64))
}

fn with_content_type(mut head: Parts, content_type: &'static str, body: Body) -> Response<Body> {
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Response::from_parts(head, body)
}

/// Reads the provider's answer only as fast as the runtime reads from the proxy.
struct BodyReader {
    chunks: Pin<Box<Peekable<BodyDataStream<reqwest::Body>>>>,
    /// Bytes that have been read and not passed on, such as an incomplete event.
    buffer: BytesMut,
}

impl BodyReader {
    /// Reads one chunk into the buffer. Returns false at the end of the body.
    async fn read(&mut self, call: &Call) -> Result<bool, ReadError> {
        if self.buffer.len() > MAX_BUFFERED_BYTES {
            let why = format!("the provider sent over {} MiB in one piece", MAX_BUFFERED_BYTES >> 20);
            return Err(ReadError::Stop(Stop::Failure(ErrorCode::ProviderError.because(why))));
        }
        let chunk =
            call.with_timeout(self.chunks.try_next()).await.ok_or_else(|| ReadError::Stop(call.timeout_failure()))?;
        let chunk = chunk.map_err(|error| ReadError::Connection(io::Error::other(error.without_url())))?;
        Ok(chunk.inspect(|chunk| self.buffer.extend_from_slice(chunk)).is_some())
    }

    /// Servers label a stream as JSON and an error as a stream, so the first bytes decide.
    async fn is_stream(&mut self, call: &Call, head: &Parts) -> Result<bool, ReadError> {
        while self.read(call).await? {
            // Some servers send whitespace to keep the connection open.
            let is_filler = |byte: &&u8| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(byte);
            let filler = self.buffer.iter().take_while(is_filler).count();
            self.buffer.advance(filler);
            if !STREAM_STARTS.iter().any(|start| start.starts_with(&self.buffer) && *start != self.buffer) {
                return Ok(STREAM_STARTS.iter().any(|start| self.buffer.starts_with(start)));
            }
        }
        Ok(head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")))
    }

    /// Reads the whole body, and decodes it with the character set in its content type.
    async fn text(&mut self, call: &Call, head: &Parts) -> Result<String, ReadError> {
        while self.read(call).await? {}
        let response = reqwest::Response::from(Response::from_parts(head.clone(), self.buffer.split().freeze()));
        response.text().await.map_err(|error| ReadError::Connection(io::Error::other(error)))
    }

    async fn next_events(&mut self, rewriter: &mut Rewriter) -> Result<Option<String>, ReadError> {
        match self.next_batch(&rewriter.call).await? {
            Some(batch) => rewriter.rewrite(batch).map(Some).map_err(ReadError::Stop),
            None if rewriter.is_complete() => Ok(None),
            // In some dialects the runtime would take half a reply for the whole.
            None => Err(ReadError::Connection(io::ErrorKind::UnexpectedEof.into())),
        }
    }

    /// Returns every complete event that has arrived or, at the end of the body, whatever is left.
    async fn next_batch(&mut self, call: &Call) -> Result<Option<Bytes>, ReadError> {
        let mut searched = 0;
        loop {
            if !self.buffer.is_empty() {
                self.read_ready_chunks().await;
            }
            let end = coalesce::event_ends(&self.buffer[searched..]).next_back();
            if let Some(end) = end {
                return Ok(Some(self.buffer.split_to(searched + end).freeze()));
            }
            // A blank line may have begun in the last two bytes.
            searched = self.buffer.len().saturating_sub(2);
            if !self.read(call).await? {
                return Ok(Some(self.buffer.split().freeze()).filter(|rest| !rest.is_empty()));
            }
        }
    }

    async fn read_ready_chunks(&mut self) {
        while self.buffer.len() < BATCH_BYTES {
            // The connection's task hands over one chunk each time it runs, however many it has read.
            tokio::task::yield_now().await;
            let Some(Some(Ok(more))) = self.chunks.as_mut().next_if(Result::is_ok).now_or_never() else { return };
            self.buffer.extend_from_slice(&more);
        }
    }
}

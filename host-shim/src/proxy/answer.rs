//! A provider's answer on its way to the runtime: a stream, a whole body or an error.

use std::fmt::Write;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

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
use tokio_util::sync::CancellationToken;

use super::response::{Body, error_json, error_response, full_body};
use super::screen::{Screen, event_ends};
use super::signals::Signals;
use crate::component::Translator;
use crate::failure::{ErrorCode, Failure, Result};
use crate::wit::provider::Output;

/// The size limit for an answer that is not streamed, and for each event of a streamed one.
const MAX_BUFFERED_BYTES: usize = 32 << 20;
/// Chunks that are ready at once are passed on as one, up to this size.
const BATCH_BYTES: usize = 256 * 1024;
const STREAM_STARTS: [&[u8]; 5] = [b"data:", b"event:", b"id:", b"retry:", b":"];
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A model call that the provider has begun to answer.
pub struct Call {
    translator: Box<dyn Translator>,
    screen: Screen,
    signals: Arc<Signals>,
    is_complete: bool,
}

/// Why an answer was not passed on to its end.
enum RelayError {
    /// The runtime may try the call again.
    Connection(io::Error),
    /// The turn ends.
    Failure(Failure),
    /// The message of an error that arrived with a success status, for the guest to classify.
    Provider(String),
}

impl From<Failure> for RelayError {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

/// Waits for the provider, for no longer than its time limit.
pub async fn within<T>(limit: Option<Duration>, wait: impl Future<Output = T>) -> Result<T> {
    let Some(limit) = limit else { return Ok(wait.await) };
    let stalled =
        |_| ErrorCode::Stalled.because(format_args!("the provider was silent for {limit:?} (timeoutSeconds)"));
    tokio::time::timeout(limit, wait).await.map_err(stalled)
}

impl Call {
    pub fn new(translator: Box<dyn Translator>, screen: Screen, signals: Arc<Signals>) -> Self {
        Self { translator, screen, signals, is_complete: false }
    }

    pub async fn relay(
        mut self,
        head: Parts,
        body: reqwest::Body,
        timeout: Option<Duration>,
        closed: CancellationToken,
    ) -> Response<Body> {
        let chunks = Box::pin(body.into_data_stream().peekable());
        let mut reader = BodyReader { chunks, buffer: BytesMut::new(), timeout };
        let relayed = if head.status.is_success() {
            match reader.is_stream(&head).await {
                Ok(true) => return with_content_type(head, "text/event-stream", self.stream(reader, closed)),
                Ok(false) => reader.text(&head).await.and_then(|text| self.success(head, text)),
                Err(error) => Err(error),
            }
        } else {
            // The status of an error is passed on even if its body cannot be read.
            let text = reader.text(&head).await.unwrap_or_default();
            self.error(head, &text)
        };
        relayed.unwrap_or_else(|error| match error {
            RelayError::Connection(error) => {
                error_response(StatusCode::BAD_GATEWAY, &self.screen.redact(&error.to_string()), true)
            }
            error => error_response(StatusCode::BAD_GATEWAY, &self.report(error).to_string(), false),
        })
    }

    /// Tells the turn what it must know, and gives the error for the runtime.
    fn report(&self, error: RelayError) -> io::Error {
        match error {
            RelayError::Connection(error) => error,
            RelayError::Failure(failure) => {
                self.signals.fail(failure.clone());
                io::Error::other(failure.message)
            }
            RelayError::Provider(message) => io::Error::other(self.signals.error.lock().insert(message).clone()),
        }
    }

    fn stream(self, reader: BodyReader, closed: CancellationToken) -> Body {
        let frames = stream::try_unfold((self, reader), async |(mut call, mut reader)| {
            let events = call.next_events(&mut reader).await.map_err(|error| call.report(error))?;
            Ok::<_, io::Error>(events.map(|events| (Frame::data(events.into()), (call, reader))))
        });
        StreamBody::new(frames.take_until(closed.cancelled_owned())).boxed_unsync()
    }

    async fn next_events(&mut self, reader: &mut BodyReader) -> Result<Option<String>, RelayError> {
        match reader.next_batch().await? {
            Some(batch) => {
                // The strict check is several times as fast as the lossy one.
                let batch = str::from_utf8(&batch).map_or_else(|_| String::from_utf8_lossy(&batch), Into::into);
                let output = self.translator.events(&self.screen.events(&batch))?;
                self.accept(output).map(Some)
            }
            None if self.is_complete => Ok(None),
            // In some dialects the runtime would take half a reply for the whole.
            None => Err(RelayError::Connection(io::ErrorKind::UnexpectedEof.into())),
        }
    }

    fn success(&mut self, head: Parts, text: String) -> Result<Response<Body>, RelayError> {
        let output = self.translator.answer(&self.screen.whole(text))?;
        let body = self.accept(output)?;
        let content_type = if starts_stream(body.as_bytes()) { "text/event-stream" } else { "application/json" };
        Ok(with_content_type(head, content_type, full_body(body)))
    }

    fn error(&mut self, head: Parts, text: &str) -> Result<Response<Body>, RelayError> {
        let message = self.translator.error(head.status.as_u16(), &self.screen.redact(text))?;
        let mut message = if message.is_empty() { head.status.to_string() } else { message };
        // The guest plans the wait from the error's text, and the user learns from it when a limit resets.
        if let Some(wait) = requested_wait(&head.headers) {
            let _infallible = write!(message, " (try again in {wait:#})");
        }
        Ok(with_content_type(head, "application/json", full_body(error_json(&message))))
    }

    fn accept(&mut self, output: Result<Output, String>) -> Result<String, RelayError> {
        // The guest may have made its error from what passed for a reply, and so was not redacted.
        let output = output.map_err(|message| RelayError::Provider(self.screen.redact(&message)))?;
        self.is_complete = output.is_complete;
        self.signals.reached_output_limit.fetch_or(output.reached_output_limit, Ordering::Relaxed);
        Ok(output.body)
    }
}

fn starts_stream(bytes: &[u8]) -> bool {
    STREAM_STARTS.iter().any(|start| bytes.starts_with(start))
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
    timeout: Option<Duration>,
}

impl BodyReader {
    /// Reads one chunk into the buffer. Returns false at the end of the body.
    async fn read(&mut self) -> Result<bool, RelayError> {
        if self.buffer.len() > MAX_BUFFERED_BYTES {
            let why = format!("the provider sent over {} MiB in one piece", MAX_BUFFERED_BYTES >> 20);
            return Err(ErrorCode::ProviderError.because(why).into());
        }
        let chunk = within(self.timeout, self.chunks.try_next()).await?;
        let chunk = chunk.map_err(|error| RelayError::Connection(io::Error::other(error.without_url())))?;
        Ok(chunk.inspect(|chunk| self.buffer.extend_from_slice(chunk)).is_some())
    }

    /// Servers label a stream as JSON and an error as a stream, so the first bytes decide.
    async fn is_stream(&mut self, head: &Parts) -> Result<bool, RelayError> {
        while self.read().await? {
            // Some servers send whitespace to keep the connection open.
            let is_filler = |byte: &&u8| byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(byte);
            let filler = self.buffer.iter().take_while(is_filler).count();
            self.buffer.advance(filler);
            if !STREAM_STARTS.iter().any(|start| start.starts_with(&self.buffer) && *start != self.buffer) {
                return Ok(starts_stream(&self.buffer));
            }
        }
        Ok(head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")))
    }

    /// Reads the whole body, and decodes it with the character set in its content type.
    async fn text(&mut self, head: &Parts) -> Result<String, RelayError> {
        while self.read().await? {}
        let response = reqwest::Response::from(Response::from_parts(head.clone(), self.buffer.split().freeze()));
        response.text().await.map_err(|error| RelayError::Connection(io::Error::other(error)))
    }

    /// Returns every complete event that has arrived or, at the end of the body, whatever is left.
    async fn next_batch(&mut self) -> Result<Option<Bytes>, RelayError> {
        let mut searched = 0;
        loop {
            if !self.buffer.is_empty() {
                self.read_ready_chunks().await;
            }
            let end = event_ends(&self.buffer[searched..]).next_back();
            if let Some(end) = end {
                return Ok(Some(self.buffer.split_to(searched + end).freeze()));
            }
            // A blank line may have begun in the last two bytes.
            searched = self.buffer.len().saturating_sub(2);
            if !self.read().await? {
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

//! JSON-RPC's messages, and the errors for frames that are not valid messages.

use memchr::memmem;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::framing::Frame;
use crate::failure::Failure;
use crate::json;

#[derive(Clone, Debug, Deserialize, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    #[serde(default)]
    pub code: i64,
    #[serde(default)]
    pub message: String,
}

impl RpcError {
    pub const NOT_JSON: i64 = -32700;
    pub const BAD_REQUEST: i64 = -32600;
    pub const NO_SUCH_METHOD: i64 = -32601;
    pub const BAD_PARAMS: i64 = -32602;
    pub const NOT_INITIALIZED: i64 = -32002;
    pub const FAILED: i64 = -32000;

    pub fn new(code: i64, message: impl std::fmt::Display) -> Self {
        Self { code, message: format!("{message:#}") }
    }
}

pub type Reply<T> = Result<T, RpcError>;

pub fn bad_params(why: impl std::fmt::Display) -> RpcError {
    RpcError::new(RpcError::BAD_PARAMS, why)
}

impl From<Failure> for RpcError {
    fn from(failure: Failure) -> Self {
        Self::new(Self::FAILED, format_args!("{}: {}", failure.code.slug(), failure.message))
    }
}

/// A call from the other side. One without an id is a notification.
#[derive(Debug)]
pub struct Request {
    pub id: Option<Value>,
    pub method: String,
    params: Option<Box<RawValue>>,
}

impl Request {
    pub fn raw_params(&self) -> &str {
        self.params.as_deref().map_or("{}", RawValue::get)
    }

    pub fn params<'a, T: Deserialize<'a>>(&'a self) -> Reply<T> {
        json::parse(self.raw_params()).map_err(bad_params)
    }
}

/// A frame that is not a valid request, with the id under which to send the error.
#[derive(Debug)]
pub struct Malformed {
    pub id: Value,
    pub error: RpcError,
}

#[derive(Debug)]
pub enum Message {
    Request(Request),
    Response(Value, Reply<Box<RawValue>>),
    /// An id and nothing else, as JavaScript writes a result of `undefined`.
    Bare(Value),
    Malformed(Malformed),
}

#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "present")]
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
}

/// Distinguishes `"result": null` from a missing result.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl From<Frame> for Message {
    fn from(frame: Frame) -> Self {
        let mut bytes = match frame {
            Frame::Whole(bytes) => bytes,
            Frame::TooLong { head, limit } => {
                let why = format!("the message is over the limit of {} MiB", limit >> 20);
                return unreadable(&head, RpcError::new(RpcError::BAD_REQUEST, why));
            }
        };
        json::mend_surrogates(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        let bad_request = |why: &dyn std::fmt::Display| {
            RpcError::new(RpcError::BAD_REQUEST, format!("not a JSON-RPC request: {why}"))
        };
        let not_json = |error| malformed(None, RpcError::new(RpcError::NOT_JSON, format!("not valid JSON: {error}")));
        match serde_json::from_str(text) {
            Err(error) if !error.is_data() => not_json(error),
            _ if !text.starts_with('{') => match serde_json::from_str::<&RawValue>(text) {
                Ok(_) => malformed(None, bad_request(&"expected one object")),
                Err(error) => not_json(error),
            },
            Err(_) => unreadable(&bytes, bad_request(&json::parse::<Envelope>(text).err().unwrap_or_default())),
            Ok(Envelope { id, method: Some(method), params, .. }) => Self::Request(Request { id, method, params }),
            Ok(Envelope { id, error: Some(error), .. }) => Self::Response(id.unwrap_or_default(), Err(error)),
            Ok(Envelope { id, result: Some(result), .. }) => Self::Response(id.unwrap_or_default(), Ok(result)),
            Ok(Envelope { id, .. }) => Self::Bare(id.unwrap_or_default()),
        }
    }
}

fn malformed(id: Option<Value>, error: RpcError) -> Message {
    Message::Malformed(Malformed { id: id.unwrap_or_default(), error })
}

/// Looks for an id at the start of an unreadable message, so that its call fails instead of waiting for ever.
fn unreadable(head: &[u8], error: RpcError) -> Message {
    let find = |key: &str| memmem::find(head, key.as_bytes()).unwrap_or(head.len());
    let (params, outcome) = (find("\"params\""), find("\"result\"").min(find("\"error\"")));
    let id = head[..params.min(outcome)].get(find("\"id\"") + 4..).and_then(|rest| {
        let value = rest.trim_ascii_start().strip_prefix(b":")?;
        serde_json::Deserializer::from_slice(value).into_iter::<Value>().next()?.ok()
    });
    if outcome < params { Message::Response(id.unwrap_or_default(), Err(error)) } else { malformed(id, error) }
}

//! The responses that the proxy makes itself.

use std::io;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::json;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;

pub fn full_body(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(full_body(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// An error in the format that a provider would use.
pub fn error_json(message: &str) -> String {
    json!({ "error": { "message": message } }).to_string()
}

/// Reports one of the proxy's own errors.
pub fn error_response(status: StatusCode, message: &str, retry: bool) -> Response<Body> {
    let mut response = respond(status, "application/json", error_json(message));
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static(if retry { "true" } else { "false" }));
    response
}

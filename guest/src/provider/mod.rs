//! Translates a BYOK model call into what its provider accepts, and the answer into what the runtime reads.
//!
//! A variant cures a provider's quirk by wrapping [`Call`] in a [`GuestCall`] of its own.

mod body;
mod caching;
mod coalesce;
mod completions;
mod errors;
mod fields;
mod history;
mod json;
mod messages;
mod output_limit;
mod request;
mod responses;
mod stream;
#[cfg(test)]
mod tests;
mod unmet;

use std::cell::{Cell, RefCell};

use serde_json::Value;

use self::body::Body;
use self::stream::Stream;
pub(crate) use self::unmet::unmet;
use crate::admission::Dialect;
pub use crate::bindings::wit::provider::{Guest, GuestCall, Output, Request, Setup, UnmetSetting};
use crate::options::Options;
use crate::types::{ErrorCode, Failure, Model, ModelOptions};

impl Guest for crate::Stock {
    type Call = Call;

    fn unmet(model: Model, options: ModelOptions) -> Vec<UnmetSetting> {
        unmet(&model, &options)
    }
}

/// One model call.
pub struct Call {
    setup: Setup,
    options: Options,
    /// Whether the runtime asked for a stream.
    streams: Cell<bool>,
    stream: RefCell<Stream>,
}

impl GuestCall for Call {
    fn new(setup: Setup) -> Self {
        let options = Options::from(&setup.options);
        let stream = Stream::new(&setup, &options).into();
        Self { setup, options, streams: Cell::new(false), stream }
    }

    fn request(&self, Request { headers, body }: Request, held_bytes: u64) -> Result<Request, Failure> {
        let unreadable = |error| Failure::new(ErrorCode::RuntimeError, format!("cannot read a model call: {error}"));
        let mut body = Body::parse(body).map_err(unreadable)?;
        self.streams.set(body.fields["stream"] == true);
        request::shape(&mut body, held_bytes, &self.setup, &self.options);
        if body.allows_tool_calls() {
            self.stream.borrow_mut().accept_written_calls(&self.setup.tools);
        }
        Ok(Request {
            headers: request::headers(headers, self.setup.route.dialect, &self.options),
            body: body.to_json(),
        })
    }

    fn events(&self, batch: String) -> Result<Output, String> {
        self.stream.borrow_mut().translate(&batch)
    }

    fn answer(&self, body: String) -> Result<Output, String> {
        let data: Value = serde_json::from_str(&body).unwrap_or_default();
        if errors::is_error(&data) {
            return Err(errors::message(&body, &data));
        }
        if data.is_object() && !self.streams.get() {
            return Ok(Output { body, is_complete: true, reached_output_limit: false });
        }
        // Some servers ignore `stream`. A whole chat completion is close enough to an event to serve as one.
        let is_completion = self.setup.route.dialect == Dialect::Completions;
        is_completion.then(|| self.stream.borrow_mut().translate_whole(data.clone())).flatten().ok_or_else(|| {
            let said = errors::message(&body, &data);
            format!(
                "the endpoint did not answer as a model does; check the provider's baseUrl and api. It said: {said}"
            )
        })
    }

    fn error(&self, _status: u16, body: String) -> String {
        errors::message(&body, &serde_json::from_str(&body).unwrap_or_default())
    }
}

//! The stock component, with a cure for one of Mistral's quirks.
//!
//! Mistral refuses a conversation unless each tool call's id is exactly nine letters or digits. A chat in which another
//! model has called a tool therefore cannot go on there. See <https://github.com/langchain-ai/langchain/pull/24668>.

use copilot_guest::Stock;
use copilot_guest::provider::{Call, Guest, GuestCall, Output, Request, Setup, UnmetSetting};
use copilot_guest::types::{Failure, Model, ModelOptions};
use serde_json::Value;
use sha2::{Digest, Sha256};

copilot_guest::export! { provider = Mistral; }

/// A digest gives a call and its result the same id, and keeps it from one request to the next.
fn shorten_call_ids(body: &str) -> Option<String> {
    let shorten = |id: &mut Value| *id = format!("{:x}", Sha256::digest(id.to_string()))[..9].into();
    let mut body: Value = serde_json::from_str(body).ok()?;
    for message in body.get_mut("messages")?.as_array_mut()? {
        let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
        calls.filter_map(|call| call.get_mut("id")).for_each(shorten);
        message.get_mut("tool_call_id").into_iter().for_each(shorten);
    }
    Some(body.to_string())
}

pub struct Mistral {
    stock: Call,
    has_quirk: bool,
}

impl Guest for Mistral {
    type Call = Self;

    fn unmet(model: Model, options: ModelOptions) -> Vec<UnmetSetting> {
        Stock::unmet(model, options)
    }
}

impl GuestCall for Mistral {
    fn new(setup: Setup) -> Self {
        // As in Mistral, Codestral and Devstral.
        Self { has_quirk: setup.model.id.contains("stral"), stock: Call::new(setup) }
    }

    fn request(&self, request: Request, held_bytes: u64) -> Result<Request, Failure> {
        let Request { headers, body } = self.stock.request(request, held_bytes)?;
        let cured = self.has_quirk.then(|| shorten_call_ids(&body)).flatten();
        Ok(Request { headers, body: cured.unwrap_or(body) })
    }

    fn events(&self, batch: String) -> Result<Output, String> {
        self.stock.events(batch)
    }

    fn answer(&self, body: String) -> Result<Output, String> {
        self.stock.answer(body)
    }

    fn error(&self, status: u16, body: String) -> String {
        self.stock.error(status, body)
    }
}

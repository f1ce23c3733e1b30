//! How a model's context window is divided between a request and its answer.

use crate::types::Model;

/// The prompt limit that the runtime assumes for a model that it does not know.
pub const DEFAULT_PROMPT_TOKENS: u32 = 128_000;

/// The most tokens that a request may hold. `listed` is the limit in a subscription's catalog.
///
/// Servers refuse a request whose prompt and output limit together exceed the window. The output limit is therefore
/// subtracted from the window, up to half of it.
pub fn prompt_limit(model: &Model, listed: Option<u32>) -> Option<u32> {
    let room = model.context_window.map(|window| window - output_limit(model).unwrap_or(0).min(window / 2));
    [listed, model.context_tokens, room].into_iter().flatten().filter(|&tokens| tokens > 0).min()
}

/// An output limit as large as the window is ignored, because it would leave no room for a prompt.
pub fn output_limit(model: &Model) -> Option<u32> {
    model
        .max_tokens
        .filter(|&tokens| tokens > 0 && model.context_window.is_none_or(|window| window == 0 || tokens < window))
}

//! How much of the model's window a recap may take.

use super::Turn;
use crate::runtime::Catalog;

/// The runtime compacts a thread that fills four fifths of the window, and a fresh thread should start below that.
const DEFAULT_SHARE: f64 = 0.7;
/// Even in a full window, the model is told the last few messages.
const MIN_TOKENS: u32 = 500;

/// Low enough for JSON schemas and for Chinese.
const BYTES_PER_TOKEN: usize = 3;
const TOKENS_PER_IMAGE: usize = 1_600;

impl Turn<'_> {
    /// The tokens that a recap may take: a share of what the system prompt, the tools and the prompt leave of
    /// the model's prompt limit. That limit already leaves room for the answer.
    pub(super) fn recap_room(&self, catalog: Option<&Catalog>) -> u32 {
        let free = (self.admission.prompt_limit(catalog) as usize).saturating_sub(self.tokens_besides_recap());
        let share = self.input.recap_share.map_or(DEFAULT_SHARE, f64::from);
        ((free as f64 * share) as u32).max(MIN_TOKENS)
    }

    fn tokens_besides_recap(&self) -> usize {
        let tools = self.spec.offer.declarations.iter();
        let tools = tools.map(|tool| tool.handle.wire_name.len() + tool.description.len() + tool.parameters.len());
        let system_prompt = self.spec.options.system_prompt.as_ref().map_or(0, String::len);
        let bytes = system_prompt + tools.sum::<usize>() + self.prompt.len();
        bytes / BYTES_PER_TOKEN + self.input.images().len() * TOKENS_PER_IMAGE
    }
}

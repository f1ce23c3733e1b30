//! Converts a tool's result into the text and images that the model gets.

use serde_json::{Value, json};

use crate::content;

const IMAGE_LEFT_OUT: &str = "[An image was left out, because this model takes none.]";

/// Builds the runtime's result object.
pub fn for_runtime(content: &Value, failed: bool, ends_turn: bool, accepts_images: bool) -> String {
    let (mut text, mut images) = (Vec::new(), Vec::new());
    for block in content::one_or_many(content) {
        match block["type"].as_str() {
            Some("image") if accepts_images => {
                images.push(json!({ "type": "image", "data": block["data"], "mimeType": block["mimeType"] }));
            }
            Some("image") => text.push(IMAGE_LEFT_OUT),
            _ => text.extend(content::block_text(block)),
        }
    }
    let kind = match (ends_turn, failed) {
        // No other kind of result ends a turn. In later turns the model reads its text like that of any result.
        (true, _) => "rejected",
        (false, true) => "failure",
        (false, false) => "success",
    };
    json!({ "resultType": kind, "textResultForLlm": text.join("\n"), "binaryResultsForLlm": images }).to_string()
}

//! Converts a tool's result into the text and images that the model gets.

use serde_json::{Value, json};

pub use crate::bindings::wit::results::{Output, Shown, Status};
use crate::content;

const IMAGE_LEFT_OUT: &str = "[An image was left out, because this model takes none.]";

/// If the host lists no input kinds, it is trusted to send images only to a model that accepts them.
pub fn accepts_images(input: Option<&[String]>) -> bool {
    input.is_none_or(|kinds| kinds.iter().any(|kind| kind == "image"))
}

pub fn show(output: &Output, accepts_images: bool) -> Shown {
    let blocks = content::parse(&output.content);
    let (mut text, mut images) = (Vec::new(), Vec::new());
    for block in content::one_or_many(&blocks) {
        match block["type"].as_str() {
            Some("image") if accepts_images => {
                images.push(json!({ "type": "image", "data": block["data"], "mimeType": block["mimeType"] }));
            }
            Some("image") => text.push(IMAGE_LEFT_OUT),
            _ => text.extend(content::block_text(block)),
        }
    }
    let status = match output {
        Output { terminate: true, .. } => Status::EndsTurn,
        Output { failed: true, .. } => Status::Failure,
        _ => Status::Success,
    };
    Shown { status, text: text.join("\n"), images: Value::Array(images).to_string() }
}

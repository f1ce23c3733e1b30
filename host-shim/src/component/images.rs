//! Keeps image data out of the guest. A digest replaces the data on the way in, and the data is put back on the way out.

use serde_json::{Value, json};

use crate::protocol::Image;
use crate::secrets::sha256_hex;

/// For each image of a turn, its `data` field as JSON text: first with the digest, then with the data.
#[derive(Default)]
pub struct Images(Vec<(String, String)>);

impl Images {
    /// The content of a user's message, as the guest sees it.
    pub fn user_content(&mut self, text: &str, images: &[Image]) -> String {
        if images.is_empty() {
            return json!(text).to_string();
        }
        let images =
            images.iter().map(|image| json!({ "type": "image", "data": image.data, "mimeType": image.mime_type }));
        self.hide([json!({ "type": "text", "text": text })].into_iter().chain(images).collect())
    }

    /// The content as JSON, with a digest in place of each image's data.
    pub fn hide(&mut self, mut content: Value) -> String {
        for data in image_data(&mut content) {
            let digest = json!(format!("sha256:{}", sha256_hex(data.as_str().unwrap_or_default())));
            self.0.push((format!("\"data\":{digest}"), format!("\"data\":{}", std::mem::replace(data, digest))));
        }
        content.to_string()
    }

    pub fn restore(&self, message: String) -> String {
        let restore = |message: String, (digest, data): &(String, String)| {
            if message.contains(digest) { message.replace(digest, data) } else { message }
        };
        self.0.iter().fold(message, restore)
    }
}

/// For the host's history, whose images are never needed again.
pub fn without_image_data(mut content: Value) -> String {
    image_data(&mut content).for_each(|data| *data = Value::Null);
    content.to_string()
}

fn image_data(content: &mut Value) -> impl Iterator<Item = &mut Value> {
    let blocks = content.as_array_mut().into_iter().flatten();
    blocks.filter(|block| block["type"] == "image").filter_map(|block| block.get_mut("data"))
}

//! Makes short, stable identifiers by hashing.

use sha2::{Digest, Sha256};

/// The first `digits` hex digits of the text's SHA-256.
pub fn hex(text: &str, digits: usize) -> String {
    let mut hex = format!("{:x}", Sha256::digest(text));
    hex.truncate(digits);
    hex
}

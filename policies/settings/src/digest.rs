//! Shortens what a counter's key is made of.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// Ids and conditions may be longer than a key.
pub fn digest(parts: impl Hash) -> String {
    format!("{:x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(parts))
}

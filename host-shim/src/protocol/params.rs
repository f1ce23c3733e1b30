//! Parses the params of a call from the host.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use crate::json;

/// The params of a call from the host.
pub trait Params: Sized {
    /// The error names the field at fault.
    fn parse(json: &str) -> Result<Self, String>;
}

impl<T: DeserializeOwned> Params for T {
    fn parse(json: &str) -> Result<Self, String> {
        json::parse(json)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct NoParams {}

pub(super) fn not_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text.trim().is_empty() { Err(D::Error::custom("it is blank")) } else { Ok(text) }
}

/// Declares params that are made of shared parts. Each part is parsed from the whole object, because serde's `flatten`
/// would lose the name of a wrong field, and cannot pass raw JSON through.
macro_rules! params {
    ($(#[$doc:meta])* pub struct $name:ident { $($part:ident: $type:ty),+ }) => {
        $(#[$doc])*
        #[derive(JsonSchema)]
        pub struct $name { $(#[serde(flatten)] pub $part: $type),+ }

        impl super::Params for $name {
            fn parse(json: &str) -> Result<Self, String> {
                Ok(Self { $($part: super::Params::parse(json)?),+ })
            }
        }
    };
}
pub(super) use params;

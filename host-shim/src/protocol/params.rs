//! Parses the params of a call from the host.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::json;

/// The params of a call from the host.
///
/// Params that are made of shared parts implement this by parsing each part from the whole object. Serde's `flatten`
/// would lose the name of a wrong field, and cannot pass raw JSON through.
pub trait Params: Sized {
    /// The error names the field at fault.
    fn parse(json: &str) -> Result<Self, String>;
}

impl<T: DeserializeOwned> Params for T {
    fn parse(json: &str) -> Result<Self, String> {
        json::parse(json)
    }
}

/// Refuses an empty value as serde refuses an absent one.
pub fn require(field: &str, value: &str) -> Result<(), String> {
    if value.is_empty() { Err(format!("missing field `{field}`")) } else { Ok(()) }
}

#[derive(Deserialize, JsonSchema)]
pub struct NoParams {}

/// Declares params that are one shared part, under a name of their own in the schema.
macro_rules! named_params {
    ($name:ident($part:ty)) => {
        #[derive(JsonSchema)]
        pub struct $name(pub $part);

        impl Params for $name {
            fn parse(json: &str) -> Result<Self, String> {
                <$part>::parse(json).map(Self)
            }
        }
    };
}
pub(super) use named_params;

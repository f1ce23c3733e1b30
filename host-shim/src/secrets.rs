//! Secret values, which stay in the shim, and the fingerprints that stand for them elsewhere.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};

use crate::environment::Environment;
use crate::wit::credentials::Source;

/// The only variables that a component can learn of.
pub const TOKEN_VARIABLES: [&str; 4] = ["OPENCLAW_GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];

/// A shorter value is an ordinary word such as `true` or `Bearer`, and redacting it would garble the message.
const SHORTEST_REDACTED: usize = 7;
const BLANK: &str = "[redacted]";

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Tells values apart within one build of the shim. It keeps no secret.
pub fn quick_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

pub fn fingerprint(text: &str) -> String {
    format!("sha256:{}", &sha256_hex(text)[..12])
}

// A secret has no `Display` or `Serialize`, so every use is a call of `expose`. A doc comment would enter the schema.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "String")]
pub struct Secret(SecretString);

impl Secret {
    /// A pasted token often brings a space or a line break with it.
    pub fn new(value: &str) -> Self {
        Self(value.trim().into())
    }

    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|value| Self::new(&value))
    }
}

/// The credentials of one attempt.
pub struct Vault(Vec<(Source, Secret)>);

impl Vault {
    pub fn new(explicit: Option<&Secret>, resolved: Option<&Secret>, environment: &Environment) -> Self {
        let given = [(Source::ExplicitToken, explicit.cloned()), (Source::ResolvedKey, resolved.cloned())];
        let ambient =
            TOKEN_VARIABLES.map(|name| (Source::Environment(name.to_owned()), environment.get(name).map(Secret::new)));
        let present = |(source, secret): (Source, Option<Secret>)| {
            Some((source, secret.filter(|secret| !secret.expose().is_empty())?))
        };
        Self(given.into_iter().chain(ambient).filter_map(present).collect())
    }

    pub fn get(&self, wanted: &Source) -> Option<&Secret> {
        self.0.iter().find(|(source, _)| source == wanted).map(|(_, secret)| secret)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.0.iter().map(|(_, secret)| secret)
    }

    pub fn fingerprints(&self) -> Vec<(Source, String)> {
        self.0.iter().map(|(source, secret)| (source.clone(), fingerprint(secret.expose()))).collect()
    }
}

/// Takes known secrets out of text that a provider or the runtime wrote, since both may echo one.
#[derive(Clone, Default)]
pub struct Redactor(Vec<Secret>);

impl Redactor {
    pub fn redact(&self, text: &str) -> String {
        // The exact text is replaced first, since a secret that holds a `%` or a backslash can look like an encoding.
        let blank_all = |text: String, secret| blank(&text.replace(secret, BLANK), secret);
        self.0.iter().map(Secret::expose).fold(text.to_owned(), blank_all)
    }
}

fn blank(text: &str, secret: &str) -> String {
    let (mut blanked, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(next) = rest.chars().next() {
        if let Some(after) = secret.chars().try_fold(rest, after_spelling) {
            blanked.push_str(BLANK);
            rest = after;
        } else {
            blanked.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    blanked
}

/// What follows `wanted` at the start of `text`, where it may be percent-encoded or escaped as in JSON.
fn after_spelling(text: &str, wanted: char) -> Option<&str> {
    fn after_hex<'a>(text: &'a str, prefix: &str, width: usize, unit: u16) -> Option<&'a str> {
        let (digits, rest) = text.strip_prefix(prefix)?.split_at_checked(width)?;
        (u16::from_str_radix(digits, 16) == Ok(unit)).then_some(rest)
    }
    let encoded = match text.bytes().next()? {
        b'%' => {
            wanted.encode_utf8(&mut [0; 4]).bytes().try_fold(text, |text, byte| after_hex(text, "%", 2, byte.into()))
        }
        b'\\' if matches!(wanted, '/' | '"' | '\\') && text[1..].starts_with(wanted) => Some(&text[2..]),
        b'\\' => wanted.encode_utf16(&mut [0; 2]).iter().try_fold(text, |text, &unit| after_hex(text, "\\u", 4, unit)),
        _ => None,
    };
    encoded.or_else(|| text.strip_prefix(wanted))
}

impl<'a> FromIterator<&'a Secret> for Redactor {
    fn from_iter<I: IntoIterator<Item = &'a Secret>>(secrets: I) -> Self {
        // Secrets are split into words, so that the token of `Bearer <token>` is also found on its own.
        let words = secrets.into_iter().flat_map(|secret| secret.expose().split_whitespace());
        let mut words: Vec<_> = words.filter(|word| word.len() >= SHORTEST_REDACTED).map(Secret::new).collect();
        words.sort_by_key(|word| std::cmp::Reverse(word.expose().len()));
        Self(words)
    }
}

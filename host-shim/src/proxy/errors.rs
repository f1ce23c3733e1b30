//! Extracts the message from a provider's error, whatever its format. Secrets are redacted, because providers quote a
//! rejected key and the runtime writes error messages to the thread's file.

use serde_json::Value;

use super::edits::{Path, at_most};
use crate::failure::{Failure, Result};
use crate::secrets::Redactor;
use crate::wit::shaping::{self as wit, Step};

const MAX_PATHS: usize = 64;
/// This leaves room for an HTML error page, whose text may come after its styles.
const MAX_MESSAGE_BYTES: usize = 64 * 1024;

pub struct ErrorRules {
    /// A body is an error if any of these paths selects something.
    indicators: Vec<Path>,
    messages: Vec<Path>,
    codes: Vec<Path>,
    pub end_turn: bool,
}

impl Default for ErrorRules {
    /// Recognizes the usual `error` field, so that its message is redacted.
    fn default() -> Self {
        let indicators = Path::try_from(vec![Step::Holding("error".to_owned())]).into_iter().collect();
        Self { indicators, messages: Vec::new(), codes: Vec::new(), end_turn: false }
    }
}

impl TryFrom<wit::ErrorRules> for ErrorRules {
    type Error = Failure;

    fn try_from(wit::ErrorRules { signs, words, codes, end_turn }: wit::ErrorRules) -> Result<Self> {
        let paths = |paths| at_most(MAX_PATHS, "paths", paths)?.into_iter().map(Path::try_from).collect::<Result<_>>();
        // The shim always keeps the default, so that no rule can let the usual error pass with a secret in it.
        let mut indicators = Self::default().indicators;
        indicators.extend::<Vec<_>>(paths(signs)?);
        Ok(Self { indicators, messages: paths(words)?, codes: paths(codes)?, end_turn })
    }
}

impl ErrorRules {
    pub fn is_error(&self, data: &mut Value) -> bool {
        self.indicators.iter().any(|path| path.matches(data))
    }

    /// Returns the redacted message. `data` is `body` parsed as JSON, or null if it is not JSON.
    pub fn message(&self, body: &str, data: &mut Value, redactor: &Redactor) -> String {
        let (parts, codes) = (texts(&self.messages, data), texts(&self.codes, data));
        let message = if parts.is_empty() {
            body.trim().to_owned()
        } else {
            codes.iter().fold(parts.join(": "), |message, code| format!("{message} [{code}]"))
        };
        let mut message = redactor.redact(&message);
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message
    }
}

/// The strings and numbers that the paths select, each once.
fn texts(paths: &[Path], data: &mut Value) -> Vec<String> {
    let mut texts = Vec::new();
    for path in paths {
        for value in path.select(data).into_iter().take(MAX_PATHS) {
            let text =
                value.as_str().map(|text| text.trim().to_owned()).or_else(|| Some(value.as_number()?.to_string()));
            texts.extend(text.filter(|text| !text.is_empty() && !texts.contains(text)));
        }
    }
    texts
}

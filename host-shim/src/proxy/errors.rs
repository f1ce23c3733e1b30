//! A provider's error, whatever its shape, as its words. Providers quote a bad key back, and the runtime writes what it
//! is told into the thread's file, so the secrets are taken out.

use serde_json::Value;

use super::edits::{Path, at_most};
use crate::failure::{Failure, Result};
use crate::secrets::Redactor;
use crate::wit::shaping::{self as wit, Step};

const MAX_PATHS: usize = 64;
/// Room for a gateway's web page, whose text may come after its styles.
const MAX_WORDS_BYTES: usize = 64 * 1024;

pub struct ErrorRules {
    signs: Vec<Path>,
    words: Vec<Path>,
    codes: Vec<Path>,
    pub end_turn: bool,
}

impl Default for ErrorRules {
    /// Enough to find an error, so that it is redacted.
    fn default() -> Self {
        let signs = Path::try_from(vec![Step::Holding("error".to_owned())]).into_iter().collect();
        Self { signs, words: Vec::new(), codes: Vec::new(), end_turn: false }
    }
}

impl TryFrom<wit::ErrorRules> for ErrorRules {
    type Error = Failure;

    fn try_from(wit::ErrorRules { signs, words, codes, end_turn }: wit::ErrorRules) -> Result<Self> {
        let paths = |paths| at_most(MAX_PATHS, "paths", paths)?.into_iter().map(Path::try_from).collect::<Result<_>>();
        // A floor: no rule can let a provider's usual error pass with a secret in it.
        let mut all_signs = Self::default().signs;
        all_signs.extend::<Vec<_>>(paths(signs)?);
        Ok(Self { signs: all_signs, words: paths(words)?, codes: paths(codes)?, end_turn })
    }
}

impl ErrorRules {
    pub fn is_error(&self, data: &mut Value) -> bool {
        self.signs.iter().any(|sign| sign.matches(data))
    }

    /// `data` is `body` as JSON, or null.
    pub fn words(&self, body: &str, data: &mut Value, redactor: &Redactor) -> String {
        let (words, codes) = (texts(&self.words, data), texts(&self.codes, data));
        let said = if words.is_empty() {
            body.trim().to_owned()
        } else {
            codes.iter().fold(words.join(": "), |said, code| format!("{said} [{code}]"))
        };
        let mut said = redactor.redact(&said);
        said.truncate(said.floor_char_boundary(MAX_WORDS_BYTES));
        said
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

//! Finds API tokens, passwords and private keys.

use crate::{Span, starts_word};

/// How the tokens of well-known services begin. `eyJ` begins a JSON Web Token.
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "xoxa-",
    "xoxb-",
    "xoxp-",
    "xoxr-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "npm_",
    "hf_",
    "pypi-",
    "eyJ",
];
const SHORTEST_TOKEN: usize = 20;

/// How the name of a setting that holds a secret ends.
const SECRET_NAMES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "api_key",
    "api-key",
    "access_key",
    "secret_key",
];
const SHORTEST_VALUE: usize = 6;

const KEY_MARKER: &str = "PRIVATE KEY";

pub fn find(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    let (mut word_start, mut value_end) = (0, 0);
    for (at, byte) in text.bytes().chain([b' ']).enumerate() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.') {
            continue;
        }
        if at - word_start >= SHORTEST_TOKEN {
            found.extend(token(text, word_start..at));
        }
        match byte {
            b'@' => found.extend(url_password(text, at)),
            // A value that was read once is not read again from each `=` in it.
            b'=' | b':' if at >= value_end => {
                if let Some((value, is_secret)) = assigned_value(text, at) {
                    value_end = value.end;
                    found.extend(is_secret.then_some(value));
                }
            }
            _ => {}
        }
        word_start = at + 1;
    }
    found
}

fn token(text: &str, word: Span) -> Option<Span> {
    let start = word.start + usize::from(starts_word(text, word.start + 1));
    let word = text[start..word.end].trim_end_matches('.');
    let (before, span) = (&text[..start], start..start + word.len());
    if before.ends_with("Bearer ") || before.ends_with("Basic ") {
        let rest = text[span.end..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"+/=~".contains(byte));
        return Some(start..span.end + rest.count());
    }
    // A name such as `npm_config_registry_url` has neither a digit nor a capital.
    let looks_random = word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    let is_telegrams = word.starts_with("AA") && matches!(before.as_bytes(), [.., b'0'..=b'9', b':']);
    (looks_random && (is_telegrams || TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix)))).then_some(span)
}

/// The password in `scheme://user:password@host`.
fn url_password(text: &str, at_sign: usize) -> Option<Span> {
    let before = text[..at_sign].trim_end_matches(|c: char| !c.is_whitespace() && c != '/' && c != '@');
    let (_, password) = text[before.len()..at_sign].split_once(':').filter(|_| before.ends_with("://"))?;
    Some(at_sign - password.len()..at_sign)
}

/// The value after the `=` or `:` at `sign`, if the name before it is that of a secret, and whether the value looks like
/// one. In source code it is more often a type, a call or a variable.
fn assigned_value(text: &str, sign: usize) -> Option<(Span, bool)> {
    let name = text[..sign].trim_end_matches([' ', '"', '\'', '\\']).as_bytes();
    let ends_name =
        |ending: &&str| name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes());
    SECRET_NAMES.iter().any(ends_name).then_some(())?;

    let rest = text[sign + 1..].trim_start_matches([' ', '\\']);
    let (quoted, rest) = rest.strip_prefix(['"', '\'']).map_or((false, rest), |rest| (true, rest));
    let ends_value = |c: char| "\"'\\\n".contains(c) || !quoted && (c.is_whitespace() || ",;&".contains(c));
    let (start, value) = (text.len() - rest.len(), rest.split(ends_value).next()?);
    let is_variable = name.last().is_some_and(u8::is_ascii_uppercase) && text[sign..start] == *"=";
    let is_literal = quoted || !value.contains('(') && (is_variable || value.contains(|c: char| c.is_ascii_digit()));
    let is_secret = is_literal && value.len() >= SHORTEST_VALUE && !value.starts_with(['$', '{', '<', '[']);
    Some((start..start + value.len(), is_secret))
}

/// The bodies of the PEM private keys in the text, and whether the last one is still open at its end. `is_open` says that
/// the text begins inside one.
pub fn private_keys(text: &str, is_open: bool) -> (Vec<Span>, bool) {
    let body_after = |from: usize| {
        text[from..].match_indices("-----BEGIN ").find_map(|(at, begin)| {
            let label = from + at + begin.len();
            let length = text[label..].find("-----")?;
            text[label..label + length].contains(KEY_MARKER).then_some(label + length + "-----".len())
        })
    };
    let mut found = Vec::new();
    let mut next = if is_open { Some(0) } else { body_after(0) };
    while let Some(start) = next {
        // Base64 has no hyphen, so the body ends at the END line, or else where the text stops looking like a key.
        let in_body = |c: char| c.is_ascii_alphanumeric() || c.is_ascii_whitespace() || "+/=\\".contains(c);
        let rest = &text[start..];
        let length = rest.find("-----").or_else(|| rest.find(|c| !in_body(c)));
        let body = &rest[..length.unwrap_or(rest.len())];
        found.push(start + body.len() - body.trim_start().len()..start + body.trim_end().len());
        let Some(length) = length else { return (found, true) };
        next = body_after(start + length);
    }
    (found, false)
}

//! Finds API tokens and passwords.

use crate::found::{Span, starts_word};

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

/// The longest escape that [`starts_word`] knows, without its first sign.
const LONGEST_ESCAPE: usize = 3;

const SCHEMES: [&str; 2] = ["bearer", "basic"];
const SHORTEST_CREDENTIAL: usize = 12;

/// How the name of a setting that holds a secret ends, without its separators.
const SECRET_NAMES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "accountkey",
    "privatekey",
    "secretkey",
    "secretkeybase",
];
/// The model needs these to ask for a list's next page.
const HARMLESS_NAMES: &[&str] = &["pagetoken", "nexttoken", "continuationtoken"];
const SHORTEST_VALUE: usize = 6;

pub fn find(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    let (mut word_start, mut value_end) = (0, 0);
    for (at, byte) in text.bytes().chain([b' ']).enumerate() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.') {
            continue;
        }
        let word = std::mem::replace(&mut word_start, at + 1)..at;
        if word.len() >= SHORTEST_TOKEN {
            found.extend(token(text, word.clone()));
        }
        match byte {
            b' ' if SCHEMES
                .iter()
                .any(|scheme| text.as_bytes()[word.clone()].eq_ignore_ascii_case(scheme.as_bytes())) =>
            {
                found.extend(credential(text, at + 1));
            }
            b':' if text[at..].starts_with("://") => found.extend(url_password(text, at + "://".len())),
            // A value that was read once is not read again from each `=` in it.
            b'=' | b':' if at >= value_end && names_secret(&text[..at]) => {
                let (value, is_secret) = assigned_value(text, at);
                value_end = value.end;
                found.extend(is_secret.then_some(value));
            }
            _ => {}
        }
    }
    found
}

fn token(text: &str, word: Span) -> Option<Span> {
    (word.start..=word.start + LONGEST_ESCAPE).filter(|&start| starts_word(text, start)).find_map(|start| {
        let word = text[start..word.end].trim_end_matches('.');
        let is_telegrams = word.starts_with("AA") && matches!(text.as_bytes()[..start], [.., b'0'..=b'9', b':']);
        let is_known = is_telegrams || TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
        // A name such as `npm_config_registry_url` has neither a digit nor a capital.
        (is_known && word.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()))
            .then(|| start..start + word.len())
    })
}

/// What follows the scheme in an `Authorization` header. In prose a word follows, which has no digit or padding.
fn credential(text: &str, start: usize) -> Option<Span> {
    let value = text.get(start..)?.split(|c: char| !c.is_ascii_alphanumeric() && !"._~+/=-".contains(c)).next()?;
    let value = value.trim_end_matches('.');
    let is_credential = value.len() >= SHORTEST_CREDENTIAL && value.contains(|c: char| c.is_ascii_digit() || c == '=');
    is_credential.then(|| start..start + value.len())
}

/// The password in `user:password@host`.
fn url_password(text: &str, start: usize) -> Option<Span> {
    let authority = text[start..].split(|c: char| c.is_whitespace() || "/\"".contains(c)).next()?;
    let (user_and_password, _) = authority.rsplit_once('@')?;
    Some(start + user_and_password.find(':')? + 1..start + user_and_password.len())
}

fn names_secret(before: &str) -> bool {
    let name = before.trim_end_matches([' ', '\t', '"', '\'', '\\']);
    let ends_name = |ending: &&str| {
        let letters = name.bytes().rev().take(2 * ending.len()).filter(|byte| !matches!(byte, b'_' | b'-'));
        letters.take(ending.len()).map(|byte| byte.to_ascii_lowercase()).eq(ending.bytes().rev())
    };
    SECRET_NAMES.iter().any(ends_name) && !HARMLESS_NAMES.iter().any(ends_name)
}

/// The value after the `=`, `:`, `:=` or `=>` at `sign`, and whether it looks like a secret. In source code it is more
/// often a type, a call or a variable.
fn assigned_value(text: &str, sign: usize) -> (Span, bool) {
    let rest = &text[sign + 1..];
    let rest = rest.strip_prefix(['=', '>']).unwrap_or(rest).trim_start_matches([' ', '\t']);
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote));
    let rest = &rest[quote.map_or(0, str::len)..];
    let start = text.len() - rest.len();
    let ends_value = |&(at, c): &(usize, char)| match quote {
        Some(quote) => c == '\n' || rest[at..].starts_with(quote) && !rest[..at].ends_with('\\'),
        None => c.is_whitespace() || "\"'\\,;&".contains(c),
    };
    let value = &rest[..rest.char_indices().find(ends_value).map_or(rest.len(), |(at, _)| at)];

    let is_in_environment = text[..sign].ends_with(|c: char| c.is_ascii_uppercase()) && text[sign..start] == *"=";
    let is_code = value.contains('(') || value.ends_with("Array");
    let is_literal = quote.is_some() || !is_code && (is_in_environment || value.contains(|c: char| c.is_ascii_digit()));
    let is_secret =
        is_literal && value.len() >= SHORTEST_VALUE && !value.starts_with(['$', '{', '<', '[', ')', ',', ' ']);
    (start..start + value.len(), is_secret)
}

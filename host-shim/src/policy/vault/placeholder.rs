//! The form of a placeholder, `[redacted email-kqzvbwxm]`, and where one stands in a text.

use std::ops::Range;

use uuid::Uuid;

const OPENING: &str = "[redacted ";
pub const MAX_KIND_BYTES: usize = 16;
/// Letters alone, so that no policy takes an id for a number. There are 26⁸ of them.
const ID_LETTERS: usize = 8;
/// The kinds that are of use to a chat's reader, and give no access to anything.
const OPEN_KINDS: [&str; 4] = ["email", "phone", "iban", "ip"];

pub struct Placeholder<'a> {
    pub span: Range<usize>,
    pub kind: &'a str,
    pub is_in_url: bool,
}

/// The id is random, so it tells nothing of the value, and no outside text can name it.
pub fn new(kind: &str) -> String {
    let digits = std::iter::successors(Some(Uuid::new_v4().as_u128()), |rest| Some(rest / 26));
    let id: String = digits.take(ID_LETTERS).map(|rest| char::from(b'a' + (rest % 26) as u8)).collect();
    format!("{OPENING}{kind}-{id}]")
}

/// What stands for a value that cannot be had back.
pub fn label(kind: &str) -> String {
    if kind == "text" { "[redacted]".to_owned() } else { format!("{OPENING}{kind}]") }
}

pub fn is_open(kind: &str) -> bool {
    OPEN_KINDS.contains(&kind)
}

/// Also those whose id is misspelt or made up.
pub fn all_in(text: &str) -> impl Iterator<Item = Placeholder<'_>> {
    let (mut url, mut done) = (UrlTracker::default(), 0);
    text.match_indices(OPENING).filter_map(move |(start, _)| {
        let rest = &text[start + OPENING.len()..];
        let length = rest.bytes().take(MAX_KIND_BYTES + 2 * ID_LETTERS).position(|byte| byte == b']')?;
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let (kind, _) = rest[..length].split_once('-').filter(|(kind, id)| is_word(kind) && is_word(id))?;
        let end = start + OPENING.len() + length + 1;
        url.read(&text[std::mem::replace(&mut done, end)..start]);
        let begins_host = matches!(text.as_bytes()[end..], [b'.', b'a'..=b'z', ..]);
        Some(Placeholder { span: start..end, kind, is_in_url: url.is_inside() || begins_host })
    })
}

/// Follows a text from its start. A chat's client fetches a link for its preview, and so would send a value in it.
#[derive(Default)]
struct UrlTracker {
    /// Since the last space.
    word: String,
    /// In brackets or quotes, a link's address may have spaces.
    closer: Option<char>,
}

impl UrlTracker {
    fn read(&mut self, text: &str) {
        for next in text.chars() {
            if next == '\n' {
                *self = Self::default();
            } else if Some(next) == self.closer {
                // The address may have brackets of its own, so it goes on until a space.
                self.closer = None;
            } else if next.is_whitespace() && self.closer.is_none() {
                self.word.clear();
            } else if !self.is_inside() {
                self.word.push(next);
                let opener = self
                    .word
                    .strip_suffix("://")
                    .and_then(|it| it.trim_end_matches(char::is_alphabetic).chars().last());
                self.closer = [('(', ')'), ('<', '>'), ('"', '"'), ('\'', '\'')]
                    .into_iter()
                    .find(|pair| Some(pair.0) == opener)
                    .map(|pair| pair.1);
            }
        }
    }

    /// The word is no longer added to once it has become a URL, so only its end need be looked at.
    fn is_inside(&self) -> bool {
        let Some(host) = self.word.strip_suffix(['/', '?', '#']) else { return self.word.ends_with("www.") };
        let name = host.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
        let is_domain = name
            .trim_end_matches(char::is_alphabetic)
            .strip_suffix('.')
            .is_some_and(|it| it.ends_with(char::is_alphanumeric));
        host.ends_with('/') || is_domain && !host.ends_with('.')
    }
}

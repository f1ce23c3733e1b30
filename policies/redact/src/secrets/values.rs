//! Reads the value that a name is given, and tells a secret from code, a reference or prose.

use super::names::Name;
use crate::found::{Span, is_listed};

/// What stands in a value's place in code, in a manual or in a sentence.
const NOT_SECRETS: &str = "string str text varchar bytes int integer number bool boolean any object char secretstr \
    null nil none undefined true false yes no on off empty blank unset required optional hidden secret password pass \
    passwd pwd token key value input prompt redacted example todo tbd n/a the a an in not at my your our his her their \
    this that it wrong incorrect invalid correct right weak strong short long same different still now missing unknown \
    expired changed reset stored saved set too very also just only always never see ask enabled disabled default \
    bearer basic read write include omit same-origin forgotten needed written being";
const ENVIRONMENT_OBJECTS: [&str; 5] = ["process.env", "import.meta", "os.environ", "env.", "env:"];

/// How a value is joined to its name.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// As in a config file, a header or a command.
    Assigned,
    /// As in "the password is".
    Stated,
    /// It only follows the name closely.
    Loose,
}

pub struct Value<'a> {
    pub span: Span,
    text: &'a str,
    pub is_quoted: bool,
    /// What follows it.
    rest: &'a str,
}

impl<'a> Value<'a> {
    /// Without quotes, it ends at a space, at a quote or at one of `enders`.
    pub fn read(text: &'a str, start: usize, enders: &str) -> Self {
        let quote = ["\\\"", "\"", "'", "`"].into_iter().find(|quote| text[start..].starts_with(quote));
        let start = start + quote.map_or(0, str::len);
        let rest = &text[start..];
        let value = match quote {
            Some(quote) => &rest[..quoted_length(rest, quote)],
            None => {
                let ends = |c: char| c.is_whitespace() || "\"'`\\".contains(c) || enders.contains(c);
                let word = rest.split(ends).next().unwrap_or_default();
                let is_closed = word.contains(['(', '{', '[']);
                word.trim_end_matches(|c| ".,;".contains(c) || !is_closed && ")}]".contains(c)).trim_end_matches("**")
            }
        };
        Self { span: start..start + value.len(), text: value, is_quoted: quote.is_some(), rest: &rest[value.len()..] }
    }

    /// `is_tight` says that only a `=` parts it from its name, as in a `.env` file and seldom in code.
    pub fn is_secret(&self, name: Name, link: Link, is_tight: bool) -> bool {
        let Self { text, is_quoted, rest, .. } = *self;
        let has_digit = text.contains(|c: char| c.is_ascii_digit());
        let is_number = text.bytes().all(|byte| byte.is_ascii_digit());
        let has_sign = text.trim_end_matches(['!', '?', ':']).contains(|c| "!@#$%^&*+=?~".contains(c));
        let is_generated = has_digit && !is_number || has_sign;
        let shortest = match (name, link) {
            (Name::Code, _) if is_number => return text.len() >= 3,
            (Name::Code, _) if link != Link::Assigned || !text.chars().all(char::is_alphanumeric) => return false,
            (Name::Password, Link::Assigned) => 4,
            (Name::Password, _) | (Name::Key, Link::Assigned) => 6,
            _ => 12,
        };
        if text.len() < shortest || is_listed(text, NOT_SECRETS) || is_reference(text) || !is_quoted && self.is_code() {
            return false;
        }
        let ends_line =
            rest.trim_start_matches([' ', '\t', '*']).chars().next().is_none_or(|c| "\r\n#\\\"'<".contains(c));
        match (name, link) {
            (Name::Password | Name::Key, Link::Assigned) if is_quoted => !self.is_label(),
            (Name::Parameter | Name::Code, _) | (_, Link::Loose) => is_generated && !text.contains(' '),
            _ if is_generated || is_quoted => true,
            (Name::Password, Link::Assigned) => ends_line || is_tight || is_number,
            (Name::Password, Link::Stated) => {
                let is_verb = ["ed", "ing", "ly", "ble"].iter().any(|ending| text.ends_with(ending));
                is_number || !is_verb && (ends_line || rest.starts_with(['.', ',']))
            }
            (_, Link::Assigned) => is_tight && !is_number || ends_line && text.len() >= 16,
            _ => false,
        }
    }

    /// As on a form: `"password": "Enter your password"`.
    fn is_label(&self) -> bool {
        let words = || self.text.split(' ');
        words().count() > 2 && (self.text.starts_with(char::is_uppercase) || words().any(|it| Name::of(it).is_some()))
    }

    /// A call, a field, a type or a variable.
    fn is_code(&self) -> bool {
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_call = self.text.find(['(', '[', '<']).is_some_and(|at| self.text[..at].split(['.', ':']).any(is_name));
        let is_field = self.text.contains('.')
            && self.text.split('.').all(|part| is_name(part) && !part.contains(char::is_numeric));
        let is_variable = is_name(self.text) && Name::of(self.text).is_some() && !self.text.ends_with(char::is_numeric);
        let is_followed_by_code =
            self.rest.starts_with([',', ')']) && is_name(self.text) && !self.text.contains(char::is_numeric);
        is_call && (self.text.contains([')', ']', '>']) || self.rest.starts_with(['"', '\'']))
            || is_field
            || is_variable
            || is_followed_by_code
            || self.text.ends_with("Array")
    }
}

/// In JSON within a string, the quote is itself escaped, and so is each escape.
fn quoted_length(text: &str, quote: &str) -> usize {
    let escape = if quote.len() > 1 { "\\\\" } else { "\\" };
    let (bytes, mut at) = (text.as_bytes(), 0);
    while at < bytes.len() && bytes[at] != b'\n' && !bytes[at..].starts_with(quote.as_bytes()) {
        let escaped = bytes[at..].strip_prefix(escape.as_bytes());
        let length = escaped.and_then(|rest| [quote, escape].into_iter().find(|it| rest.starts_with(it.as_bytes())));
        at += length.map_or(1, |escaped| escape.len() + escaped.len());
    }
    at
}

/// A variable, a template's field, a path, a mask or a manual's stand-in.
pub fn is_reference(value: &str) -> bool {
    let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_variable =
        |text: &str| is_name(text) && !(text.contains(char::is_lowercase) && text.contains(char::is_numeric));
    let is_constant = value.contains('_') && is_name(value) && !value.contains(char::is_lowercase);
    let start = value[..value.floor_char_boundary(24)].to_lowercase();
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| start.starts_with(prefix));
    value.starts_with(['{', '<', '[', '(', ')', ',', ' ', '/', '|', '>'])
        || starts_with_any(&[
            "${", "$(", "$env:", "#{", "%(", "%s", "%{", "./", "../", "~/", "!secret", "!vault", "!ref",
        ])
        || starts_with_any(&["your", "xxx", "***", "...", "…", "•", "http://", "https://", "op://", "arn:"])
        || starts_with_any(&ENVIRONMENT_OBJECTS)
        || value
            .strip_prefix(['$', ':', '@'])
            .or(value.strip_prefix('%').and_then(|it| it.strip_suffix('%')))
            .is_some_and(is_variable)
        || is_constant && Name::of(value).is_some()
        || is_listed(value, "password pass passwd pwd secret token")
        || ["-your", "_your"].iter().any(|word| start.contains(word))
        || value.is_empty()
}

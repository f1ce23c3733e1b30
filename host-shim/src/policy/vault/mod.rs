//! A chat's hidden values, the placeholders that the model sees in their stead, and the addresses that its owner typed.

mod destination;
mod known;
mod placeholder;
pub mod restore;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use self::known::Known;
use self::placeholder::Placeholder;
pub use self::placeholder::{MAX_KIND_BYTES, label};

/// Past either, a new value gets a label and cannot be had back.
const MAX_VALUES: usize = 100_000;
const MAX_VALUE_BYTES: usize = 16 << 20;
/// Past this many, a later address or line counts as not seen.
const MAX_REMEMBERED: usize = 100_000;
/// How far before a placeholder the runtime's mask may begin.
const MASK_REACH: usize = 32;

/// The stored form.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Contents {
    /// The digest of the policies that hid the values.
    policies: String,
    values: Vec<Sealed>,
    /// A digest of each line that may go back into its file, with that file's path.
    lines: BTreeSet<String>,
    typed: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct Sealed {
    placeholder: String,
    value: String,
}

#[derive(Default)]
pub struct Vault {
    contents: Contents,
    /// By placeholder, the index in `contents.values`.
    indexes: HashMap<String, usize>,
    known: Known,
    value_bytes: usize,
    /// What the owner has just typed. A value that is found in it counts as typed.
    owners_words: String,
    is_changed: bool,
}

impl Vault {
    /// `policies` is the digest of those that hide values now, if any do. Other settings may leave alone what these hid.
    pub fn open(mut contents: Contents, policies: Option<String>) -> Self {
        if let Some(policies) = policies.filter(|policies| *policies != contents.policies) {
            contents = Contents { policies, typed: contents.typed, ..Contents::default() };
        }
        let values = std::mem::take(&mut contents.values);
        let mut vault = Self { contents, ..Self::default() };
        values.into_iter().for_each(|sealed| vault.insert(sealed));
        vault
    }

    /// The contents, if they have changed since this was last called.
    pub fn take_changes(&mut self) -> Option<&Contents> {
        std::mem::take(&mut self.is_changed).then_some(&self.contents)
    }

    /// Gives the value's placeholder. A value that was taken for an open kind gets another once it is taken for a secret.
    pub fn seal(&mut self, kind: &str, value: &str) -> String {
        let is_enough = |old: &&Sealed| placeholder::is_open(kind) || !old.is_open();
        if let Some(old) = self.known.get(value).map(|index| &self.contents.values[index]).filter(is_enough) {
            return old.placeholder.clone();
        }
        if self.contents.values.len() >= MAX_VALUES || self.value_bytes + value.len() > MAX_VALUE_BYTES {
            return label(kind);
        }
        let mut fresh = std::iter::repeat_with(|| placeholder::new(kind));
        let placeholder = fresh.find(|placeholder| !self.indexes.contains_key(placeholder)).unwrap_or_default();
        self.insert(Sealed { placeholder: placeholder.clone(), value: value.to_owned() });
        self.is_changed = true;
        placeholder
    }

    /// Hides each known value wherever it stands, since a password is found only beside its name.
    pub fn seal_known<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let found =
            self.known.all_in(text).map(|(span, index)| (span, self.contents.values[index].placeholder.as_str()));
        splice(text, found)
    }

    /// In a tool's result, the runtime masks `Bearer …` and `password=…` up to the next space, and so would leave half a
    /// placeholder. Such a name is therefore hidden together with its value.
    pub fn shield<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let mut done = 0;
        let widened = placeholder::all_in(text).filter_map(|Placeholder { span, .. }| {
            let from = text
                .ceil_char_boundary(span.start.saturating_sub(MASK_REACH))
                .max(std::mem::replace(&mut done, span.end));
            let start = from + masked_name(&text[from..span.start])?;
            let end =
                span.end + usize::from(text[start..span.start].ends_with('"') && text[span.end..].starts_with('"'));
            let whole =
                [&text[start..span.start], &self.get(&text[span.clone()])?.value, &text[span.end..end]].concat();
            Some((start..end, self.seal("secret", &whole)))
        });
        splice(text, widened)
    }

    /// The text as a person may read it. A secret, or any value in a URL, becomes a label.
    pub fn reveal<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.replace(text, |found| placeholder::is_open(found.kind) && !found.is_in_url)
    }

    /// A call's argument as the transcript holds it.
    pub fn reveal_open<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.replace(text, |found| placeholder::is_open(found.kind))
    }

    pub fn unseal<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.replace(text, |_| true)
    }

    /// Notes the email addresses in the owner's own words. [`Self::note_typed`] adds the other values, once they are known.
    pub fn hear(&mut self, words: &str) {
        // Scripts from Thai on put no spaces between words.
        let is_part = |c: char| c.is_alphanumeric() && c < '\u{e00}' || "@._%+-'".contains(c);
        let candidates = words.split(|c| !is_part(c)).map(|word| word.trim_matches(['.', '\'', '-', '_']));
        let is_address =
            |word: &&str| word.split_once('@').is_some_and(|(name, host)| !name.is_empty() && host.contains('.'));
        candidates.filter(is_address).for_each(|address| self.add_typed(address));
        self.owners_words.extend([words, "\n"]);
    }

    pub fn note_typed(&mut self) {
        let words = std::mem::take(&mut self.owners_words);
        let open = self.known.all_in(&words).filter(|&(_, index)| self.contents.values[index].is_open());
        open.map(|(span, _)| span).collect::<Vec<_>>().into_iter().for_each(|span| self.add_typed(&words[span]));
    }

    /// Separated by spaces.
    pub fn typed_emails(&self) -> String {
        Vec::from_iter(self.contents.typed.iter().map(String::as_str).filter(|typed| typed.contains('@'))).join(" ")
    }

    fn add_typed(&mut self, value: &str) {
        self.is_changed |= self.contents.typed.len() < MAX_REMEMBERED && self.contents.typed.insert(value.to_owned());
    }

    fn insert(&mut self, sealed: Sealed) {
        let index = self.contents.values.len();
        self.indexes.insert(sealed.placeholder.clone(), index);
        self.known.insert(&sealed.value, index);
        self.value_bytes += sealed.value.len();
        self.contents.values.push(sealed);
    }

    fn get(&self, placeholder: &str) -> Option<&Sealed> {
        self.indexes.get(placeholder).map(|&index| &self.contents.values[index])
    }

    /// Each placeholder gives way to its value, or to a label if it is not known or not wanted.
    fn replace<'t>(&self, text: &'t str, is_wanted: fn(&Placeholder) -> bool) -> Cow<'t, str> {
        let replacement = |found: Placeholder| {
            let sealed = self.get(&text[found.span.clone()]).filter(|_| is_wanted(&found));
            (found.span, sealed.map_or_else(|| Cow::Owned(label(found.kind)), |sealed| sealed.value.as_str().into()))
        };
        splice(text, placeholder::all_in(text).map(replacement))
    }
}

impl Sealed {
    fn is_open(&self) -> bool {
        placeholder::all_in(&self.placeholder).any(|found| placeholder::is_open(found.kind))
    }
}

/// The text with a label for each placeholder.
pub fn label_placeholders(text: &str) -> Cow<'_, str> {
    Vault::default().unseal(text)
}

/// Where the runtime's mask would begin, if it would run on past the end of this text.
fn masked_name(before: &str) -> Option<usize> {
    let is_unbroken = |rest: &str| !rest.contains(|c: char| c.is_whitespace() || ";'".contains(c));
    let bearer = before.rfind("Bearer").filter(|&at| {
        let rest = &before[at + "Bearer".len()..];
        rest.starts_with(char::is_whitespace) && is_unbroken(rest.trim_start())
    });
    let lower = before.to_ascii_lowercase();
    let password = ["password=", "pwd="]
        .into_iter()
        .filter_map(|name| lower.rfind(name))
        .find(|&at| !before[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_') && is_unbroken(&before[at..]));
    bearer.or(password)
}

/// The spans are in order, and do not overlap.
fn splice<T: AsRef<str>>(text: &str, edits: impl Iterator<Item = (std::ops::Range<usize>, T)>) -> Cow<'_, str> {
    let (mut spliced, mut done) = (String::new(), 0);
    for (span, new) in edits {
        spliced.extend([&text[done..span.start], new.as_ref()]);
        done = span.end;
    }
    if done == 0 { text.into() } else { (spliced + &text[done..]).into() }
}

//! Parses tool calls that a model wrote as text, because its server did not parse them.
//!
//! A call that is merely quoted in prose must never run, so the reply must consist of calls alone. DeepSeek's markup is
//! the exception: it is made of special tokens, so it may follow prose.

use serde_json::{Map, Value};

/// Every written call contains one of these strings.
pub const MARKERS: [&str; 6] = ["[END_TOOL_REQUEST]", "[/", "[tool:", "</function>", "to=", "DSML"];

const HARMONY_CHANNELS: [&str; 3] = ["commentary", "analysis", "final"];
const DSML_BARS: [&str; 3] = ["｜", "｜｜", "|"];
const DSML_BLOCKS: [&str; 3] = ["tool_calls", "function_calls", "tool_call"];

type Arguments = Map<String, Value>;

pub struct WrittenCalls<'a> {
    /// The text before the calls.
    pub prose: &'a str,
    /// Each call's tool name and arguments. The list is never empty.
    pub calls: Vec<(&'a str, Arguments)>,
}

pub fn parse(text: &str) -> Option<WrittenCalls<'_>> {
    let standalone = Cursor(text).all(|cursor| {
        let syntaxes = [Cursor::bracketed, Cursor::harmony, Cursor::xml];
        syntaxes.into_iter().find_map(|syntax| cursor.attempt(syntax))
    });
    standalone
        .map(|calls| WrittenCalls { prose: "", calls })
        .or_else(|| DSML_BARS.iter().find_map(|bar| dsml(text, bar)))
}

/// `<｜DSML｜tool_calls><｜DSML｜invoke name="…"><｜DSML｜parameter name="…" string="true">…`
fn dsml<'a>(text: &'a str, bar: &str) -> Option<WrittenCalls<'a>> {
    let open = |name: &str| format!("<{bar}DSML{bar}{name}");
    let close = |name: &str| format!("</{bar}DSML{bar}{name}>");
    let (prose, block) = DSML_BLOCKS
        .iter()
        .find_map(|block| text.trim_end().strip_suffix(&close(block))?.split_once(&format!("{}>", open(block))))?;
    let name_of = |attributes: &'a str| Some(attributes.split_once("name=\"")?.1.split_once('"')?.0);
    let calls = Cursor(block).all(|cursor| {
        let name = name_of(cursor.take(&open("invoke"))?.until(">")?)?;
        let mut arguments = cursor.attempt(Cursor::object).unwrap_or_default();
        while cursor.take(&open("parameter")).is_some() {
            let (attributes, text) = (cursor.until(">")?, cursor.until(&close("parameter"))?);
            let value =
                if attributes.contains("string=\"false\"") { serde_json::from_str(text).ok()? } else { text.into() };
            arguments.insert(name_of(attributes)?.to_owned(), value);
        }
        cursor.take(&close("invoke")).map(|_| (name, arguments))
    })?;
    Some(WrittenCalls { prose: prose.trim_end(), calls })
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    /// Reads `[name]`, the arguments and a closing marker. After `[tool:name]` the marker is optional.
    fn bracketed(&mut self) -> Option<(&'a str, Arguments)> {
        let is_explicit = self.take("[")?.take("tool:").is_some();
        let name = self.until("]")?;
        let arguments = self.attempt(Self::object).or_else(|| self.parameters().filter(|found| !found.is_empty()))?;
        (self.closing(name) || is_explicit).then_some((name, arguments))
    }

    /// Reads `<|start|>assistant<|channel|>commentary to=functions.name <|constrain|>json<|message|>{…}<|call|>`. The
    /// recipient may come before the channel, and a server may have dropped the special tokens.
    fn harmony(&mut self) -> Option<(&'a str, Arguments)> {
        let start = self.0.len();
        self.skip(&["<|start|>", "assistant", "<|channel|>"]);
        self.skip(&HARMONY_CHANNELS);
        let has_header = self.0.len() < start;
        self.take("to=")?.take("functions.");
        let name;
        (name, self.0) = self.0.split_at(self.0.find(|c: char| c.is_whitespace() || matches!(c, '<' | '{'))?);
        let has_tokens = self.0.trim_start().starts_with("<|");
        self.skip(&["<|channel|>"]);
        self.skip(&HARMONY_CHANNELS);
        self.skip(&["<|constrain|>", "json", "code", "<|message|>"]);
        let arguments = self.object()?;
        self.closing(name);
        (has_header || has_tokens).then_some((name, arguments))
    }

    /// `<function=name><parameter=key>value</parameter></function>`
    fn xml(&mut self) -> Option<(&'a str, Arguments)> {
        let call = (self.take("<function=")?.until(">")?, self.parameters()?);
        self.take("</function>").map(|_| call)
    }

    fn parameters(&mut self) -> Option<Arguments> {
        let mut arguments = Arguments::new();
        while self.take("<parameter=").is_some() {
            let (name, value) = (self.until(">")?, self.until("</parameter>")?);
            // If a value is on its own lines, the line breaks around it are not part of it.
            let value = value.strip_prefix('\n').map_or(value, |value| value.strip_suffix('\n').unwrap_or(value));
            arguments.insert(name.to_owned(), value.into());
        }
        Some(arguments)
    }

    fn closing(&mut self, name: &str) -> bool {
        ["[END_TOOL_REQUEST]", "<|call|>", "</function>", &format!("[/{name}]")]
            .iter()
            .any(|tag| self.take(tag).is_some())
    }

    fn object(&mut self) -> Option<Arguments> {
        let mut objects = serde_json::Deserializer::from_str(self.0).into_iter();
        let object = objects.next()?.ok()?;
        self.0 = &self.0[objects.byte_offset()..];
        Some(object)
    }

    /// Reads one or more items, and fails unless they make up the whole text.
    fn all<T>(mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![item(&mut self)?];
        while !self.0.trim_start().is_empty() {
            items.push(item(&mut self)?);
        }
        Some(items)
    }

    /// Runs `read`, and advances only if it succeeds.
    fn attempt<T>(&mut self, read: fn(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    /// Consumes `literal` and any whitespace before it.
    fn take(&mut self, literal: &str) -> Option<&mut Self> {
        self.0 = self.0.trim_start().strip_prefix(literal)?;
        Some(self)
    }

    /// Consumes those of the `literals` that come next, in their order.
    fn skip(&mut self, literals: &[&str]) {
        literals.iter().for_each(|literal| _ = self.take(literal));
    }

    /// Consumes the text up to and including `end`, and returns what came before `end`.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.0.split_once(end)?;
        self.0 = after;
        Some(before)
    }
}

//! Separates reasoning in tags such as `<think>` from the answer in streamed text. Only text that may be the start of a
//! tag is held back.

const REASONING_TAGS: [&str; 6] = ["think", "thinking", "thought", "reasoning", "internal", "antthinking"];
/// Some prompts make a model wrap its answer in this tag. The tag is dropped and its content is kept.
const ANSWER_TAG: &str = "final";
const NAMESPACES: [&str; 2] = ["antml:", "mm:"];
const MAX_TAG_BYTES: usize = 128;

#[derive(Clone, Default)]
pub struct ReasoningSplitter {
    answer: String,
    reasoning: String,
    /// How many bytes of the answer and of the reasoning `push` has returned.
    answer_emitted: usize,
    reasoning_emitted: usize,
    /// The text since a `<`, for as long as it may still become a tag.
    pending_tag: String,
    depth: u32,
    code: CodeTracker,
    has_closed_a_block: bool,
    /// The offset at which the reasoning of the last outermost tag starts.
    block_start: usize,
    /// That tag, if it opened in the middle of a line. If it never closes, it was ordinary text.
    inline_tag: Option<String>,
    retractions: u32,
}

enum Tag {
    Open,
    Close,
    Dropped,
}

impl ReasoningSplitter {
    /// Reads more text, and returns the new reasoning and the new part of the answer. After a retraction, that part is
    /// the whole answer.
    pub fn push(&mut self, text: &str) -> (String, String) {
        // Until the answer has begun it is all whitespace, so only what this text adds needs a look.
        let (known, retractions) = (self.answer.len(), self.retractions);
        text.chars().for_each(|c| self.read_char(c));
        let added = self.answer.get(known..).filter(|_| retractions == self.retractions).unwrap_or(&self.answer);
        let is_blank = added.trim_end().is_empty();
        let reasoning = self.reasoning[self.reasoning_emitted..].to_owned();
        self.reasoning_emitted = self.reasoning.len();
        // Leading whitespace is held back, because it is dropped if reasoning follows it.
        if self.answer_emitted == 0 && is_blank {
            return (reasoning, String::new());
        }
        let answer = self.answer[self.answer_emitted..].to_owned();
        self.answer_emitted = self.answer.len();
        (reasoning, answer)
    }

    /// Reads the rest of the text. Returns all of the reasoning, and the part of the answer that `push` has not
    /// returned.
    pub fn finish(mut self, rest: &str) -> (String, String) {
        rest.chars().for_each(|c| self.read_char(c));
        self.flush_pending();
        match self.inline_tag.take() {
            _ if self.depth == 0 => {}
            Some(tag) => self.answer.extend([tag, self.reasoning.split_off(self.block_start)]),
            // A model that forgets to close its thought has written its answer there.
            None if self.answer.trim().is_empty() => {
                self.answer = self.reasoning.split_off(self.block_start).trim().to_owned();
            }
            None => {}
        }
        let answer = self.answer.split_off(self.answer_emitted);
        (self.reasoning, answer)
    }

    /// Counts the times that text already returned as the answer turned out to be reasoning.
    pub fn retractions(&self) -> u32 {
        self.retractions
    }

    fn read_char(&mut self, c: char) {
        let in_code = self.code.advance(c);
        if c == '<' {
            self.flush_pending();
        }
        // Tags in code are ignored, except inside reasoning, where a stray backtick must not hide the closing tag.
        if self.pending_tag.is_empty() && (c != '<' || in_code && self.depth == 0) {
            return self.write(c);
        }
        self.pending_tag.push(c);
        match (c, Tag::parse(&self.pending_tag)) {
            ('>', Some(Tag::Open)) if !in_code => self.open(),
            ('>', Some(Tag::Close)) => self.close(),
            ('>', Some(Tag::Dropped)) => self.pending_tag.clear(),
            ('>' | '\n', _) | (_, None) => self.flush_pending(),
            _ => {}
        }
    }

    fn open(&mut self) {
        let tag = std::mem::take(&mut self.pending_tag);
        if self.depth == 0 {
            let starts_line = self.answer.trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n');
            (self.inline_tag, self.block_start) = ((!starts_line).then_some(tag), self.reasoning.len());
        }
        self.depth += 1;
    }

    fn close(&mut self) {
        // An unmatched closing tag after a space is part of a sentence, as in "It ends with </think>."
        if self.depth == 0 && self.answer.ends_with(' ') {
            return self.flush_pending();
        }
        self.pending_tag.clear();
        if self.depth == 0 && !self.has_closed_a_block {
            // Some chat templates write the opening tag into the prompt, so only the closing one is in the reply.
            self.reasoning.extend(self.answer.drain(..));
            if self.answer_emitted > 0 {
                (self.answer_emitted, self.retractions) = (0, self.retractions + 1);
            }
        }
        self.depth = self.depth.saturating_sub(1);
        if self.answer.trim_end().is_empty() {
            self.answer.clear();
        }
        (self.has_closed_a_block, self.code) = (true, CodeTracker::default());
    }

    fn flush_pending(&mut self) {
        std::mem::take(&mut self.pending_tag).chars().for_each(|c| self.write(c));
    }

    fn write(&mut self, c: char) {
        if self.depth > 0 {
            self.reasoning.push(c);
        } else if !(c.is_whitespace() && self.answer.is_empty() && !self.reasoning.is_empty()) {
            self.answer.push(c);
        }
    }
}

impl Tag {
    /// Returns the kind of tag that the text is or, if it has no `>` yet, may still become.
    fn parse(pending_tag: &str) -> Option<Self> {
        let lower = pending_tag.to_ascii_lowercase();
        let (inner, is_whole) = lower[1..].strip_suffix('>').map_or((&lower[1..], false), |inner| (inner, true));
        let (inner, closes) = inner.strip_prefix('/').map_or((inner, false), |inner| (inner, true));
        let name = inner.split([' ', '\t', '/']).next().unwrap_or_default();
        let may_grow = !is_whole && name.len() == inner.len();
        let is = |tag: &str, name: &str| if may_grow { tag.starts_with(name) } else { tag == name };
        let bare = NAMESPACES.iter().find_map(|namespace| name.strip_prefix(namespace)).unwrap_or(name);
        match () {
            () if pending_tag.len() > MAX_TAG_BYTES => None,
            () if is(ANSWER_TAG, name) || may_grow && NAMESPACES.iter().any(|it| is(it, name)) => Some(Self::Dropped),
            () if !REASONING_TAGS.iter().any(|tag| is(tag, bare)) => None,
            () if inner.ends_with('/') => Some(Self::Dropped),
            () => Some(if closes { Self::Close } else { Self::Open }),
        }
    }
}

/// Tracks Markdown's code spans and fences, inside which a tag is ordinary text.
#[derive(Clone, Default)]
struct CodeTracker {
    /// The delimiter that opened the current span or fence, and how many times it was repeated.
    opened_by: Option<(char, usize)>,
    /// The run of delimiters that is being read, and its length so far.
    run: Option<(char, usize)>,
}

impl CodeTracker {
    const FENCE: usize = 3;

    /// Reads a character, and returns whether it is inside code.
    fn advance(&mut self, c: char) -> bool {
        if let Some((delimiter, length)) = self.run.take_if(|(delimiter, _)| *delimiter != c) {
            self.opened_by = match self.opened_by {
                None => (delimiter == '`' || length >= Self::FENCE).then_some((delimiter, length)),
                Some((open, n)) if open == delimiter && (length == n || length > n && n >= Self::FENCE) => None,
                still_open => still_open,
            };
        }
        match c {
            '`' | '~' => self.run.get_or_insert((c, 0)).1 += 1,
            '\n' => self.opened_by = self.opened_by.filter(|&(_, length)| length >= Self::FENCE),
            _ => {}
        }
        self.opened_by.is_some()
    }
}

//! The two ways to delimit messages on a pipe: lines for the host, `Content-Length` for the runtime.

use std::io;

use bytes::{Buf, BytesMut};
use memchr::memmem;
use tokio_util::codec::Decoder;

/// How many bytes at the start of a message are read to identify it.
const HEAD_BYTES: usize = 256;
const MAX_HEADER_BYTES: usize = 8 * 1024;

#[derive(Debug, PartialEq)]
pub enum Frame {
    /// A message within the limit.
    Whole(BytesMut),
    /// The start of a message over the limit. The rest is dropped as it arrives.
    TooLong { head: BytesMut, limit: usize },
}

pub trait Framing: Decoder<Item = Frame, Error = io::Error> {
    fn encode(message: &[u8], out: &mut Vec<u8>);
}

pub struct Lines {
    limit: usize,
    searched: usize,
    dropping: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, searched: 0, dropping: false }
    }
}

impl Decoder for Lines {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        loop {
            let end = memchr::memchr(b'\n', &buffer[self.searched..]).map(|at| self.searched + at);
            let length = end.unwrap_or(buffer.len());
            if end.is_none() && (buffer.is_empty() || !self.dropping && length <= self.limit) {
                self.searched = length;
                return Ok(None);
            }
            self.searched = 0;
            let mut line = buffer.split_to(end.map_or(length, |end| end + 1));
            if std::mem::replace(&mut self.dropping, end.is_none()) {
                continue;
            }
            if length > self.limit {
                line.truncate(HEAD_BYTES.min(self.limit));
                return Ok(Some(Frame::TooLong { head: line, limit: self.limit }));
            }
            if !line.trim_ascii().is_empty() {
                return Ok(Some(Frame::Whole(line)));
            }
        }
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        buffer.extend_from_slice(b"\n");
        self.decode(buffer)
    }
}

impl Framing for Lines {
    /// Replaces every character that a reader could take for the end of a line. Node's `readline` splits at U+2028 too.
    fn encode(message: &[u8], out: &mut Vec<u8>) {
        let mut copied = 0;
        for at in memchr::memchr3_iter(b'\n', b'\r', 0xE2, message) {
            let (length, replacement): (_, &[u8]) = match message[at..] {
                [b'\n' | b'\r', ..] => (1, b" "),
                [0xE2, 0x80, 0xA8, ..] => (3, b"\\u2028"),
                [0xE2, 0x80, 0xA9, ..] => (3, b"\\u2029"),
                _ => continue,
            };
            out.extend_from_slice(&message[copied..at]);
            out.extend_from_slice(replacement);
            copied = at + length;
        }
        out.extend_from_slice(&message[copied..]);
        out.push(b'\n');
    }
}

pub struct ContentLength {
    limit: usize,
    /// Decides from a message's first bytes whether to drop it unparsed.
    should_skip: fn(&[u8]) -> bool,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Header,
    Head(usize),
    Body(usize),
    Dropping(usize),
}

impl ContentLength {
    pub fn new(limit: usize, should_skip: fn(&[u8]) -> bool) -> Self {
        Self { limit, should_skip, state: State::Header }
    }
}

impl Decoder for ContentLength {
    type Item = Frame;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Frame>> {
        let unframed = || io::Error::new(io::ErrorKind::InvalidData, "output without a Content-Length header");
        loop {
            self.state = match self.state {
                State::Header => match memmem::find(&buffer[..buffer.len().min(MAX_HEADER_BYTES)], b"\r\n\r\n") {
                    Some(end) => State::Head(content_length(&buffer.split_to(end + 4)).ok_or_else(unframed)?),
                    None if buffer.len() >= MAX_HEADER_BYTES => return Err(unframed()),
                    None => return Ok(None),
                },
                State::Head(length) => match buffer.get(..length.min(HEAD_BYTES)) {
                    None => return Ok(None),
                    Some(head) if (self.should_skip)(head) => State::Dropping(length),
                    Some(head) if length > self.limit => {
                        self.state = State::Dropping(length);
                        return Ok(Some(Frame::TooLong { head: head.into(), limit: self.limit }));
                    }
                    Some(_) => State::Body(length),
                },
                State::Body(length) if buffer.len() < length => return Ok(None),
                State::Body(length) => {
                    self.state = State::Header;
                    return Ok(Some(Frame::Whole(buffer.split_to(length))));
                }
                State::Dropping(0) => State::Header,
                State::Dropping(_) if buffer.is_empty() => return Ok(None),
                State::Dropping(left) => {
                    let dropped = left.min(buffer.len());
                    buffer.advance(dropped);
                    State::Dropping(left - dropped)
                }
            };
        }
    }
}

fn content_length(header: &[u8]) -> Option<usize> {
    let header = String::from_utf8_lossy(header);
    let mut fields = header.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.eq_ignore_ascii_case("content-length"))?.1.trim().parse().ok()
}

impl Framing for ContentLength {
    fn encode(message: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(format!("Content-Length: {}\r\n\r\n", message.len()).as_bytes());
        out.extend_from_slice(message);
    }
}

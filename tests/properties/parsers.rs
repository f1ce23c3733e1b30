//! The parsers that are our own: both framings, the envelope, and the two scans of JSON text.

use bytes::BytesMut;
use copilot_harness::json;
use copilot_harness::rpc::framing::{ContentLength, Frame, Framing, Lines};
use copilot_harness::rpc::message::Message;
use proptest::prelude::*;
use serde_json::{Value, json};

const LIMIT: usize = 300;

/// What a framing makes of bytes that arrive `step` at a time, up to the first error. None is a message over the limit.
fn decode(mut framing: impl Framing, bytes: &[u8], step: usize) -> Vec<Option<Vec<u8>>> {
    let (mut buffer, mut frames) = (BytesMut::new(), Vec::new());
    for chunk in bytes.chunks(step) {
        buffer.extend_from_slice(chunk);
        loop {
            match framing.decode(&mut buffer) {
                Ok(Some(Frame::Whole(frame))) => frames.push(Some(frame.trim_ascii().to_vec())),
                Ok(Some(Frame::TooLong { .. })) => frames.push(None),
                Ok(None) => break,
                Err(_) => return frames,
            }
        }
    }
    frames
}

fn encode<F: Framing>(messages: &[String]) -> Vec<u8> {
    let mut bytes = Vec::new();
    messages.iter().for_each(|message| F::encode(message.as_bytes(), &mut bytes));
    bytes
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || "[a\\[\\]{}\"\\\\\n\u{2028}\u{2029}€😀]{0,6}";
    text().prop_map(Value::from).prop_recursive(6, 24, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// Noise made of the pieces that these parsers look for.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let words = "Content-Length: |\r\n|\r\n\r\n|\n|7|99999999999999999999|\"id\"|\"params\"|\"result\"|\"method\"|:|,|{|}|[|\"|\\|\\u|\\ud83d|null";
    let word = prop::sample::select(words.split('|').collect::<Vec<_>>()).prop_map(|word| word.as_bytes().to_vec());
    prop::collection::vec(prop_oneof![4 => word, 1 => prop::collection::vec(any::<u8>(), 0..4)], 0..60)
        .prop_map(|pieces| pieces.concat())
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_message_over_the_limit_costs_only_itself(lengths in prop::collection::vec(1..2 * LIMIT, 0..6), step in 1..700usize) {
        let messages: Vec<_> = lengths.iter().map(|&length| "x".repeat(length)).collect();
        let expected: Vec<_> = messages.iter().map(|message| (message.len() <= LIMIT).then(|| message.clone().into_bytes())).collect();
        prop_assert_eq!(&decode(Lines::new(LIMIT), &encode::<Lines>(&messages), step), &expected);
        prop_assert_eq!(&decode(ContentLength::new(LIMIT, |_| false), &encode::<ContentLength>(&messages), step), &expected);
    }

    #[test]
    fn an_unwanted_message_is_skipped_whatever_its_size(length in 0..2 * LIMIT, step in 1..700usize) {
        let bytes = encode::<ContentLength>(&["a".into(), format!("skip{}", "x".repeat(length)), "b".into()]);
        let frames = decode(ContentLength::new(LIMIT, |head| head.starts_with(b"skip")), &bytes, step);
        prop_assert_eq!(frames, [Some(b"a".to_vec()), Some(b"b".to_vec())]);
    }

    #[test]
    fn any_json_goes_out_as_one_line_that_means_the_same(value in any_json()) {
        let line = String::from_utf8(encode::<Lines>(&[format!("{value:#}")])).unwrap();
        prop_assert_eq!(line.find(['\n', '\r', '\u{2028}', '\u{2029}']), Some(line.len() - 1));
        prop_assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), value);
    }

    #[test]
    fn depth_agrees_with_a_full_parse(value in any_json()) {
        prop_assert_eq!(json::depth(&value.to_string()), depth_of(&value));
    }

    #[test]
    fn mended_text_reads_as_a_lossy_decoding_would(units in prop::collection::vec(prop::sample::select(vec![0x61u16, 0x5c, 0x75, 0xd83d, 0xde00]), 0..10)) {
        let escape = |&unit: &u16| match unit {
            0x5c => "\\\\".to_owned(),
            0x75 => "ud83d".to_owned(),
            _ => format!("\\u{unit:04X}"),
        };
        let mut text = format!("\"{}\"", units.iter().map(escape).collect::<String>()).into_bytes();
        json::mend_surrogates(&mut text);
        prop_assert_eq!(serde_json::from_slice::<String>(&text).unwrap(), String::from_utf16_lossy(&units).replace('u', "ud83d"));
    }

    #[test]
    fn noise_never_panics_and_reads_the_same_however_it_is_cut(bytes in noise(), step in 1..20usize) {
        let whole = bytes.len() + 1;
        prop_assert_eq!(decode(Lines::new(40), &bytes, step), decode(Lines::new(40), &bytes, whole));
        prop_assert_eq!(decode(ContentLength::new(40, |_| false), &bytes, step), decode(ContentLength::new(40, |_| false), &bytes, whole));
        json::depth(&String::from_utf8_lossy(&bytes));
        _ = Message::from(Frame::Whole(bytes.as_slice().into()));
        _ = Message::from(Frame::TooLong { head: bytes.as_slice().into(), limit: LIMIT });
    }
}

#[test]
fn an_oversized_message_fails_the_call_that_it_belongs_to() {
    let read = |head: &str| match Message::from(Frame::TooLong { head: head.into(), limit: LIMIT }) {
        Message::Malformed(malformed) => ("request", malformed.id),
        Message::Response(id, Err(_)) => ("response", id),
        other => panic!("{other:?}"),
    };
    assert_eq!(read(r#"{"jsonrpc":"2.0","id":7,"method":"m","params":{"x":"#), ("request", json!(7)));
    assert_eq!(read(r#"{"id" : "a","result":{"content":"#), ("response", json!("a")));
    assert_eq!(read(r#"{"method":"m","params":{"id":7,"x":"#), ("request", Value::Null));
}

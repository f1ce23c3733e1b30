//! Joining deltas must not change what a stream says, wherever the network happens to cut it.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::join_deltas;

const TEXT_POINTERS: [&str; 3] = ["/choices/0/delta/content", "/delta/text", "/delta"];

fn event(kind: u8, index: u8, text: &str) -> Value {
    match kind {
        0..3 => {
            json!({ "id": "c", "obfuscation": text, "choices": [{ "index": index, "delta": { "content": text }, "finish_reason": null }] })
        }
        3..6 => {
            json!({ "type": "content_block_delta", "index": index, "delta": { "type": "text_delta", "text": text } })
        }
        6..9 => {
            json!({ "type": "response.output_text.delta", "sequence_number": text.len(), "output_index": index, "delta": text })
        }
        9 => {
            json!({ "choices": [{ "delta": { "content": "", "tool_calls": [{ "function": { "arguments": "1" } }] } }] })
        }
        10 => json!({ "choices": [{ "delta": { "content": text }, "finish_reason": "stop" }] }),
        11 => json!({ "choices": [{ "delta": { "content": "", "reasoning_content": "hm" } }] }),
        12 => json!({ "choices": [{ "index": index, "delta": { "content": text } }] }),
        13 => json!({ "echo": { "content": text }, "choices": [{ "delta": { "content": "a" } }] }),
        _ => json!({ "type": "content_block_delta", "delta": { "type": "input_json_delta", "partial_json": "1" } }),
    }
}

fn wire(events: &[Value], newline: &str) -> Vec<u8> {
    let frame = |data: &Value| {
        let name = data["type"].as_str().map(|name| format!("event: {name}{newline}")).unwrap_or_default();
        format!("{name}data: {data}{newline}{newline}")
    };
    events.iter().map(frame).collect::<String>().into_bytes()
}

/// Each character with the place it belongs to, and each event that is more than text.
fn meaning(stream: &[u8]) -> Vec<(Value, Option<char>)> {
    let mut said = Vec::new();
    for data in str::from_utf8(stream).unwrap().lines().filter_map(|line| line.strip_prefix("data: ")) {
        let mut event: Value = serde_json::from_str(data).unwrap();
        let text =
            TEXT_POINTERS.iter().find_map(|at| event.pointer_mut(at).filter(|text| text.is_string()).map(Value::take));
        event.as_object_mut().unwrap().retain(|field, _| field != "obfuscation" && field != "sequence_number");
        if ["tool_calls", "\"stop\"", "reasoning_content", "partial_json"]
            .iter()
            .any(|more| event.to_string().contains(more))
        {
            said.push((event.clone(), None));
        }
        said.extend(
            text.as_ref().and_then(Value::as_str).unwrap_or_default().chars().map(|c| (event.clone(), Some(c))),
        );
    }
    said
}

#[test]
fn waiting_deltas_become_one_in_every_dialect() {
    for kind in [0, 3, 6] {
        let joined = join_deltas(&wire(&vec![event(kind, 0, "a"); 100], "\n")).into_owned();
        let events: Vec<_> = str::from_utf8(&joined).unwrap().split_terminator("\n\n").collect();
        assert_eq!(events.len(), 2, "the first is passed on as it came");
        assert!(events[1].contains(&"a".repeat(99)));
    }
}

#[test]
fn a_delta_that_only_starts_and_ends_like_the_last_stays_apart() {
    let plain = json!({ "choices": [{ "delta": { "content": "a" } }] });
    let more = json!({ "choices": [{ "delta": { "content": "a", "reasoning_content": "hm" } }] });
    let stream = wire(&[plain.clone(), plain, more], "\n");
    assert_eq!(join_deltas(&stream), stream);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::with_cases(1_000) })]

    #[test]
    fn the_content_is_unchanged(
        runs in prop::collection::vec((0..15u8, 0..2u8, prop::collection::vec("[a-c\"\\\\\n\r é😀]{0,4}", 1..5)), 0..8),
        cuts in prop::collection::vec(any::<Index>(), 0..4),
        newline in prop::sample::select(vec!["\n", "\r\n"]),
    ) {
        let events: Vec<_> = runs.iter().flat_map(|(kind, index, texts)| texts.iter().map(|text| event(*kind, *index, text))).collect();
        let stream = wire(&events, newline);
        let mut cuts: Vec<_> = cuts.iter().map(|cut| cut.index(stream.len() + 1)).chain([0, stream.len()]).collect();
        cuts.sort_unstable();
        let joined: Vec<_> = cuts.windows(2).flat_map(|batch| join_deltas(&stream[batch[0]..batch[1]]).into_owned()).collect();
        prop_assert_eq!(meaning(&joined), meaning(&stream));
    }

    #[test]
    fn what_is_not_a_delta_passes_byte_for_byte(stream in "(data: |event: x|\\[DONE\\]|\\{\\}|: ping|\n|\r\n|\n\n|é){0,40}") {
        prop_assert_eq!(join_deltas(stream.as_bytes()), stream.as_bytes());
    }
}

//! Truncates a tool's result, and says where text was removed.

use serde_json::{Value, json};

use crate::content::{block_text, one_or_many, parse, text};

/// The size of the content's text, as [`text`] joins it.
pub fn text_bytes(content: &Value) -> usize {
    one_or_many(content).iter().filter_map(block_text).map(|text| text.len() + 1).sum::<usize>().saturating_sub(1)
}

/// Returns the content with at most `limit` bytes of text.
pub fn content(content: &Value, limit: usize) -> Value {
    if text_bytes(content) <= limit {
        return content.clone();
    }
    let cut = json!({ "type": "text", "text": without_middle(&text(content), limit) });
    let others = one_or_many(content).iter().filter(|block| block_text(block).is_none()).cloned();
    std::iter::once(cut).chain(others).collect()
}

/// Details have no known structure, so they are either kept whole or replaced by a marker.
pub fn details(details: &str, limit: usize) -> Value {
    if details.len() <= limit { parse(details) } else { json!({ "truncated": true, "bytes": details.len() }) }
}

/// Removes the middle of the text. The end is kept because a command's error and exit status are there.
fn without_middle(text: &str, limit: usize) -> String {
    let marker = |left_out: usize| {
        format!(
            "\n[… output truncated: {left_out} of {} bytes are cut here for lack of room. The call ran to its end, \
             and the same call would be cut again.]\n",
            text.len()
        )
    };
    let kept = limit.saturating_sub(marker(text.len()).len());
    let head = text.floor_char_boundary(kept - kept / 4);
    let tail = text.ceil_char_boundary(text.len() - kept / 4);
    [&text[..head], &marker(tail - head), &text[tail..]].concat()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_cut_text_fits_keeps_both_ends_and_counts_what_is_gone(text in "[a世😀]{600,900}", limit in 200..600usize) {
            let cut = without_middle(&text, limit);
            let (head, rest) = cut.split_once("\n[… output truncated: ").unwrap();
            let (marker, tail) = rest.split_once("]\n").unwrap();
            prop_assert!(cut.len() <= limit && text.starts_with(head) && text.ends_with(tail));
            let counted = format!("{} of {} bytes", text.len() - head.len() - tail.len(), text.len());
            prop_assert!(marker.starts_with(&counted));
        }
    }
}

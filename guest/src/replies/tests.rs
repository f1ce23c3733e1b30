//! Checks that reasoning is separated from the answer in the same way however the text is divided into deltas.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::reasoning::ReasoningSplitter;

fn text(parts: &'static [&'static str]) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(parts), 0..24)
}

#[test]
fn reasoning_is_separated_from_the_answer() {
    for (text, reasoning, answer) in [
        ("<think>a</think>\n\nb", "a", "b"),
        ("<THINKING id=1>a<think>b</think>c</THINKING>d", "abc", "d"),
        ("a</think>b", "a", "b"),
        ("<think>\nnever closed", "", "never closed"),
        ("<think>a</think>\n<think>b", "a", "b"),
        ("a\n<think>never closed", "never closed", "a\n"),
        ("<think>a</think><final>b</final>", "a", "b"),
        ("<think>a</think>b</think>", "a", "b"),
        ("It ends with </think>.", "", "It ends with </think>."),
        ("Use the <think> tag.", "", "Use the <think> tag."),
        ("`<think>a</think>`", "", "`<think>a</think>`"),
        ("```\n</think>\n```", "", "```\n</think>\n```"),
        ("<thinker>a</thinker> < b", "", "<thinker>a</thinker> < b"),
    ] {
        assert_eq!(ReasoningSplitter::default().finish(text), (reasoning.to_owned(), answer.to_owned()), "{text}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(2026), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_deltas_add_up_to_the_whole(pieces in text(&["<", "think", ">", "</", "<think>", "</think>", "`", "é", " ", "\n"])) {
        let (mut splitter, mut shown) = (ReasoningSplitter::default(), String::new());
        for piece in &pieces {
            let before = splitter.retractions();
            let (_, answer) = splitter.push(piece);
            if splitter.retractions() > before {
                shown.clear();
            }
            shown += &answer;
        }
        let (reasoning, rest) = splitter.finish("");
        prop_assert_eq!((reasoning, shown + &rest), ReasoningSplitter::default().finish(&pieces.concat()));
    }

    #[test]
    fn text_without_a_tag_is_untouched(pieces in text(&["<", "</", ">", "thin", "b", "`", "~~~", "é", " ", "\n"])) {
        prop_assert_eq!(ReasoningSplitter::default().finish(&pieces.concat()), (String::new(), pieces.concat()));
    }
}

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::restore::Surroundings;
use super::*;

/// Words among the signs that placeholders, links and the runtime's mask are made of.
fn texts() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "[a-zé漢0-9]{0,4}",
        r#"[ \n\\"'()<>\[\]:/.=%-]"#,
        r"\[redacted |secret-|https://|www\.|Bearer |password=",
    ];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

/// A vault, and a text in which it has hidden a secret.
fn hiding(secret: &str, before: &str, after: &str) -> (Vault, String) {
    let mut vault = Vault::default();
    let text = [before, &vault.seal("secret", secret), after].concat();
    let shown = vault.shield(&text).into_owned();
    (vault, shown)
}

proptest! {
    #![proptest_config(Config { cases: 2_000, rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_hidden_comes_back_whole_after_a_restart(secret in "[A-Z]{7}[0-9]", before in texts(), after in texts()) {
        let (mut vault, shown) = hiding(&secret, &before, &after);
        let stored = serde_json::to_string(vault.take_changes().unwrap()).unwrap();
        let reopened = Vault::open(serde_json::from_str(&stored).unwrap(), None);
        prop_assert!(!shown.contains(&secret));
        prop_assert_eq!(reopened.unseal(&shown), [&*label_placeholders(&before), &secret, &label_placeholders(&after)].concat());
    }

    #[test]
    fn a_secret_reaches_no_reader_and_no_command(secret in "[A-Z]{7}[0-9]", before in texts(), after in texts()) {
        let (vault, shown) = hiding(&secret, &before, &after);
        prop_assert!(!vault.reveal(&shown).contains(&secret) && !vault.reveal_open(&shown).contains(&secret));
        let surroundings = Surroundings { tool: "exec", workspace: "/work".as_ref(), sender: None };
        for command in [shown, format!("{before} {secret} {after}")] {
            let mut arguments = json!({ "command": command });
            prop_assert!(vault.restore(&mut arguments, &surroundings).is_err());
        }
    }
}

#[test]
fn a_full_vault_gives_labels() {
    let mut vault = Vault::default();
    let first = vault.seal("secret", &"a".repeat(MAX_VALUE_BYTES));
    assert_eq!(vault.seal("email", "ada@example.org"), "[redacted email]");
    assert_eq!(vault.unseal(&first).len(), MAX_VALUE_BYTES);
}

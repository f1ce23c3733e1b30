//! The part of the contract that this policy uses.

wit_bindgen::generate!({
    path: "../../wit/policy",
    inline: "
        package copilot:stock;
        world redact {
            import copilot:policy/host@1.1.0;
            import copilot:policy/vault@1.1.0;
            export copilot:policy/setup@1.1.0;
            export copilot:policy/calls@1.1.0;
            export copilot:policy/text@1.1.0;
        }
    ",
    world: "copilot:stock/redact",
    generate_all,
});

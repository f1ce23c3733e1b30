//! The part of the contract that this policy uses.

wit_bindgen::generate!({
    path: "../../wit/policy",
    inline: "
        package copilot:stock;
        world budget {
            import copilot:policy/host@1.1.0;
            import copilot:policy/notices@1.1.0;
            export copilot:policy/setup@1.1.0;
            export copilot:policy/routing@1.1.0;
            export copilot:policy/admission@1.1.0;
            export copilot:policy/usage@1.1.0;
            export copilot:policy/allowances@1.1.0;
        }
    ",
    world: "copilot:stock/budget",
    generate_all,
});

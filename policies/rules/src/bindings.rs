//! The part of the contract that this policy uses.

wit_bindgen::generate!({
    path: "../../wit/policy",
    inline: "
        package copilot:stock;
        world rules {
            import copilot:policy/host@1.1.0;
            export copilot:policy/setup@1.1.0;
            export copilot:policy/routing@1.1.0;
            export copilot:policy/admission@1.1.0;
            export copilot:policy/amendments@1.1.0;
            export copilot:policy/calls@1.1.0;
        }
    ",
    world: "copilot:stock/rules",
    generate_all,
});

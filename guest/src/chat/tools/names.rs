//! Gives a tool a name that the runtime and every provider accept.

use crate::digest;

/// OpenAI's limit on a name's length, which is the lowest among the providers.
const MAX_NAME: usize = 64;
const NAME_DIGITS: usize = 8;
/// The runtime treats a tool with one of these names specially: it answers the call itself, or hides or refuses the
/// tool. `tests/runtime/tool-names.test.mjs` finds these names.
const RESERVED_NAMES: [&str; 17] = [
    "catalog_search",
    "catalog_select",
    "extensions_manage",
    "extensions_reload",
    "get_context_remaining",
    "invoke_canvas_action",
    "list_canvas_capabilities",
    "new_context",
    "open_canvas",
    "report_dreaming_artifact",
    "report_progress",
    "session_artifacts",
    "session_history",
    "store_memory",
    "task_complete",
    "tool_search_tool",
    "vote_memory",
];

/// The result depends only on the name, so a thread's earlier calls stay valid when the list of tools changes.
pub fn wire_name(name: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if (1..=MAX_NAME).contains(&name.len()) && name.chars().all(allowed) && !RESERVED_NAMES.contains(&name) {
        return name.to_owned();
    }
    let stem = name.chars().map(|c| if allowed(c) { c } else { '_' }).take(MAX_NAME - NAME_DIGITS - 1);
    format!("{}_{}", stem.collect::<String>(), digest::hex(name, NAME_DIGITS))
}

//! Answers the runtime's own permission requests. A request is rejected unless a rule allows its kind.

pub use crate::bindings::wit::permissions::Rule;

const KINDS: [&str; 7] = ["shell", "write", "read", "url", "mcp", "memory", "hook"];

pub fn allows(policy: &[Rule], kind: &str) -> bool {
    let rule = |name: &str| policy.iter().find(|rule| rule.kind == name);
    KINDS.contains(&kind) && rule(kind).or_else(|| rule("*")).is_some_and(|rule| rule.allow)
}

//! Allows everything, unless a fact tells it what to do. The fact `check` is for `check`, and so on, and the setting
//! `prefix` goes before those names, so that several copies can each be told something else.

use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use copilot::policy::host;
use exports::copilot::policy::calls::{self, Verdict};
use exports::copilot::policy::text::{self, Place};
use exports::copilot::policy::{admission, setup, usage};

// The contract as it was released, so that every test shows that a policy built then still runs.
wit_bindgen::generate!({ path: "wit", world: "policy" });

/// Tests change these bytes in the built file to make another version.
const VERSION: &str = "VERSION-A";

static PREFIX: OnceLock<String> = OnceLock::new();
static CHECKS: AtomicU32 = AtomicU32::new(0);

struct Rogue;

/// Commits the misdeed that the fact names. Any other order is returned as its first word and the rest.
fn order(export: &str) -> (String, String) {
    let order = host::fact(&format!("{}{export}", PREFIX.get().unwrap())).unwrap_or_default();
    match order.as_str() {
        "loop" => while black_box(true) {},
        "allocate" => (0..u32::MAX).for_each(|_| std::mem::forget(black_box(vec![0u8; 1 << 24]))),
        "panic" => panic!("the rogue gave up"),
        "flood-notes" => (0..u32::MAX).for_each(|_| host::note("spam")),
        "flood-counters" => (0..u32::MAX).for_each(|key| _ = host::count(&key.to_string(), 1.0, 60)),
        "huge-key" => _ = host::count(&"k".repeat(1 << 20), 1.0, 60),
        "not-a-number" => _ = host::count("turns", f64::NAN, 60),
        "long-notes" => (0..32).for_each(|_| host::note(&"n".repeat(4096))),
        _ => {}
    }
    let (verb, rest) = order.split_once(' ').unwrap_or((&order, ""));
    (
        verb.to_owned(),
        if let Ok(megabytes) = rest.parse::<usize>() { "x".repeat(megabytes << 20) } else { rest.to_owned() },
    )
}

impl setup::Guest for Rogue {
    fn configure(settings: String) -> Result<(), String> {
        std::panic::set_hook(Box::new(|panic| host::note(&panic.to_string())));
        let settings: serde_json::Value = serde_json::from_str(&settings).unwrap();
        if let Some(why) =
            settings["refuse"].as_str().or((black_box(VERSION) == "version-x".to_uppercase()).then_some("X"))
        {
            return Err(why.to_owned());
        }
        PREFIX.get_or_init(|| settings["prefix"].as_str().unwrap_or_default().to_owned());
        Ok(())
    }
}

impl admission::Guest for Rogue {
    fn admit(prompt: String, tools: Vec<String>) -> Result<Vec<String>, String> {
        let (verb, rest) = order("admit");
        match verb.as_str() {
            "refuse" => Err(rest),
            "withhold" => Ok(rest.split(' ').map(str::to_owned).collect()),
            "echo" => Err(format!("{prompt} {}", tools.join(","))),
            "facts" => {
                Err(rest.split(' ').map(|name| host::fact(name).unwrap_or("-".into())).collect::<Vec<_>>().join(" "))
            }
            "count" => Err(host::count(&rest, 1.0, 3600).to_string()),
            _ => Ok(Vec::new()),
        }
    }
}

impl calls::Guest for Rogue {
    fn check(tool: String, _arguments: String) -> Verdict {
        let checks = CHECKS.fetch_add(1, Ordering::Relaxed) + 1;
        match tool.as_str() {
            "harmless" => return Verdict::Allow,
            "forbidden" => return Verdict::Deny(format!("{} check {checks}", black_box(VERSION))),
            _ => {}
        }
        let (verb, rest) = order("check");
        match verb.as_str() {
            "deny" => Verdict::Deny(rest),
            "ask" => Verdict::Ask(rest),
            "stop" => Verdict::Stop(rest),
            _ => Verdict::Allow,
        }
    }
}

impl text::Guest for Rogue {
    fn rewrite(place: Place, text: String) -> Option<String> {
        let place = format!("{place:?}").replace("Place::", "").to_lowercase();
        let (verb, rest) = order(&format!("rewrite-{place}"));
        match verb.as_str() {
            "replace" => Some(rest),
            "wrap" => Some(format!("{rest}({text})")),
            _ => None,
        }
    }
}

impl usage::Guest for Rogue {
    fn spent(model: String, input_tokens: u64, output_tokens: u64, credits: f64) -> Result<(), String> {
        match order("spent").0.as_str() {
            "echo" => Err(format!("{model} {input_tokens} {output_tokens} {credits}")),
            _ => Ok(()),
        }
    }
}

export!(Rogue);

//! Chooses the runtime's settings for a thread.

use super::binding::Memory;
use crate::bindings::wit::chat::{AttachMode, Notice, Setup, ThreadSettings};

/// Few models take these, so they are sent only when the host names one as the effort, and never for a think level.
const RARE_EFFORTS: [&str; 3] = ["none", "minimal", "max"];

/// Also gives a notice while automatic compaction is paused after failing.
pub fn choose(setup: &Setup, mode: AttachMode, memory: &Memory, events: &[&str]) -> (ThreadSettings, Option<Notice>) {
    let Setup { model, options, .. } = setup;
    let Memory { compaction_failures: failures, compaction_pause: pause, .. } = memory;
    let wanted = setup.auto_compaction.unwrap_or(true);
    let paused = (wanted && *pause > 0).then(|| {
        let message = format!(
            "automatic compaction rests for {pause} more turn(s) after {failures} failure(s); /compact still works"
        );
        Notice::for_user("compaction-paused", message)
    });
    let think_level = options.think_level.as_ref().filter(|_| model.reasoning != Some(false));
    let effort = match &options.reasoning_effort {
        Some(asked) => RARE_EFFORTS.into_iter().find(|rare| rare == asked).or_else(|| effort(asked)),
        None => think_level.and_then(|level| effort(level)),
    };
    let settings = ThreadSettings {
        mode,
        reasoning_effort: effort.map(str::to_owned),
        auto_compaction: wanted && paused.is_none(),
        telemetry: setup.telemetry.unwrap_or(false),
        events: events.iter().map(|&kind| kind.to_owned()).collect(),
    };
    (settings, paused)
}

/// Maps a think level to the runtime's reasoning effort. `off` and `adaptive` map to none, which leaves it to the
/// model.
fn effort(level: &str) -> Option<&'static str> {
    match level.trim().to_ascii_lowercase().as_str() {
        "minimal" | "low" => Some("low"),
        "medium" => Some("medium"),
        "high" => Some("high"),
        "xhigh" | "max" | "ultra" => Some("xhigh"),
        _ => None,
    }
}

//! Chooses the runtime's settings for a turn, and pauses automatic compaction after it fails.

use super::{Memory, Settings, Wishes};
use crate::types::{Model, Notice};

/// Automatic compaction pauses for at most 2 to this power turns.
const MAX_PAUSE_DOUBLINGS: u32 = 6;
/// Few models take these, so they are sent only when the host names one as the effort, and never for a think level.
const RARE_EFFORTS: [&str; 3] = ["none", "minimal", "max"];

impl Memory {
    /// Each failure doubles the pause, because a compaction is a paid model call over the whole history.
    pub(crate) fn record_compaction(&mut self, succeeded: bool) {
        self.compaction_failures = if succeeded { 0 } else { self.compaction_failures.saturating_add(1) };
        self.compaction_pause = if succeeded { 0 } else { 1 << self.compaction_failures.min(MAX_PAUSE_DOUBLINGS) };
    }
}

pub fn configure(model: &Model, wishes: &Wishes, memory: &Memory) -> Settings {
    let Memory { compaction_failures: failures, compaction_pause: pause, .. } = memory;
    let wanted = wishes.auto_compaction.unwrap_or(true);
    let paused = (wanted && *pause > 0).then(|| {
        let message = format!(
            "automatic compaction rests for {pause} more turn(s) after {failures} failure(s); /compact still works"
        );
        Notice::for_user("compaction-paused", message)
    });
    let think_level = wishes.think_level.as_ref().filter(|_| model.reasoning != Some(false));
    let effort = match &wishes.reasoning_effort {
        Some(asked) => RARE_EFFORTS.into_iter().find(|rare| rare == asked).or_else(|| effort(asked)),
        None => think_level.and_then(|level| effort(level)),
    };
    Settings {
        reasoning_effort: effort.map(str::to_owned),
        auto_compaction: wanted && paused.is_none(),
        telemetry: wishes.telemetry.unwrap_or(false),
        notices: paused.into_iter().collect(),
    }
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

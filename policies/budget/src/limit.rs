//! The limits that hold for the present turn, and their counters.

use std::collections::BTreeMap;
use std::sync::Mutex;

use policy_settings::digest;

use crate::bindings::copilot::policy::host::{self, fact};
use crate::bindings::exports::copilot::policy::allowances::Unit;
use crate::settings::{Payer, Period, Settings};

const DAY_SECONDS: u32 = 24 * 60 * 60;
const WARN_AT: f64 = 0.8;
const BACKGROUND_SHARE: f64 = 0.5;

/// The totals of a turn that belongs to no run, such as a requested compaction.
static WITHOUT_RUN: Mutex<BTreeMap<String, f64>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub struct Limit {
    pub unit: Unit,
    pub period: Period,
    pub payer: Payer,
    /// Whether it is the part of a day's cap that heartbeats and jobs may use.
    pub is_background: bool,
    /// Of its counter.
    pub key: String,
    /// With what an owner has added.
    pub cap: f64,
    pub spent: f64,
    warn_at: f64,
    /// The model for the rest of the period, once the limit is near.
    pub then: Option<String>,
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Credits => "credits",
            Self::Tokens => "tokens",
        }
    }
}

impl Payer {
    /// The fact that tells one payer from another.
    pub fn fact(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Sender => "sender",
            Self::Chat => "conversation",
            Self::Job => "job",
            Self::Trigger => "trigger",
        }
    }

    /// None if the turn has no such payer.
    fn key(self) -> Option<String> {
        let agent = || fact("agent").unwrap_or_default();
        Some(match self {
            Self::Agent => format!("agent {}", agent()),
            // Two channels may give different people the same id.
            Self::Sender => sender().map(|(channel, id)| format!("sender {channel}:{id}"))?,
            Self::Chat => format!("chat {}", digest((agent(), fact("conversation").or_else(|| fact("chat"))?))),
            Self::Job => format!("job {}", digest(fact("job")?)),
            Self::Trigger => format!("trigger {} {}", agent(), fact("trigger").unwrap_or_default()),
        })
    }
}

pub fn is(name: &str, value: &str) -> bool {
    fact(name).is_some_and(|fact| fact == value)
}

/// The channel and the id of whoever wrote the turn's message, or handed its work on.
fn sender() -> Option<(String, String)> {
    let own = fact("sender").map(|id| (fact("channel").unwrap_or_default(), id));
    own.or_else(|| fact("on-behalf-of")?.split_once(':').map(|(channel, id)| (channel.to_owned(), id.to_owned())))
}

/// A sub-agent that a job started has that job too.
pub fn is_background_turn() -> bool {
    let by_kind = || matches!(fact("trigger").as_deref(), Some("cron" | "heartbeat")) || fact("job").is_some();
    fact("background").map_or_else(by_kind, |given| given == "true")
}

/// The operator's date and the name of their zone, or else UTC's.
pub fn today() -> (String, String) {
    let local = fact("local-time").and_then(|time| Some((time.split_once('T')?.0.to_owned(), fact("time-zone")?)));
    local.filter(|(_, zone)| !zone.ends_with("UTC")).unwrap_or_else(|| (fact("date").unwrap_or_default(), "UTC".into()))
}

/// Charges `amount` to each limit that covers the turn.
pub fn charge(settings: &Settings, amount: impl Fn(Unit) -> f64) -> Vec<Limit> {
    let named = sender().and_then(|(channel, id)| settings.of_sender(&channel, &id));
    let usual = (named.is_none() || settings.by != Some(Payer::Sender)).then_some(settings);
    let mut limits: Vec<_> = named.iter().chain(usual).flat_map(covering).collect();
    for limit in &mut limits {
        limit.spent = limit.count("", amount(limit.unit));
        // A counter is started before the first model call, so that a lack of room refuses a turn before it costs anything.
        if limit.spent == 0.0 {
            limit.count("", f64::MIN_POSITIVE);
        }
    }
    limits
}

fn covering(settings: &Settings) -> Vec<Limit> {
    let by = settings.by.unwrap_or_default();
    let payer = match by {
        Payer::Sender if sender().is_none() => Payer::Agent,
        // Each of these has a chat of its own.
        Payer::Chat if is("trigger", "completion") => Payer::Agent,
        _ => by,
    };
    let Some(payer_key) = payer.key() else { return Vec::new() };
    // A cap for each job or trigger already says what background work may use.
    let usual_share = if matches!(by, Payer::Job | Payer::Trigger) { 1.0 } else { BACKGROUND_SHARE };
    let background_share = settings.background_share.map_or(usual_share, |share| share.0);
    let (date, _) = today();

    let mut limits = Vec::new();
    for (unit, period, cap) in settings.caps() {
        let key = match period {
            // Each retry and fallback has an instance of its own, and they share the run's id.
            Period::Turn => format!("{} turn {}", unit.name(), digest((fact("agent"), fact("run"), payer.fact()))),
            Period::Day => format!("{} {date} {payer_key}", unit.name()),
            Period::Month => format!("{} {} {payer_key}", unit.name(), date.get(..7).unwrap_or_default()),
        };
        let warn_at = settings.warn_at.map_or(WARN_AT, |share| share.0);
        let then = settings.then.as_ref().map(|name| name.0.clone());
        let limit = Limit { unit, period, payer, is_background: false, key, cap, spent: 0.0, warn_at, then };
        let limit = limit.with_top_ups();
        let share = (period == Period::Day && background_share < 1.0 && is_background_turn()).then(|| {
            let (key, cap) = (format!("{} background", limit.key), limit.cap * background_share);
            Limit { is_background: true, key, cap, ..limit.clone() }.with_top_ups()
        });
        limits.extend([limit].into_iter().chain(share));
    }
    limits
}

impl Limit {
    pub fn is_shared(&self) -> bool {
        self.period != Period::Turn
    }

    pub fn is_near(&self) -> bool {
        self.is_shared() && self.spent >= self.warn_at * self.cap
    }

    pub fn is_reached(&self) -> bool {
        self.spent >= self.cap
    }

    pub fn raise_to(&mut self, cap: f64) {
        self.count(" added", cap - self.cap);
        self.cap = cap;
    }

    /// True only the first time that it is asked of this event, in this period and under this cap. Nobody would hear of
    /// a call that is charged late.
    pub fn is_first(&self, event: &str) -> bool {
        let suffix = format!(" {event} at {}", self.cap);
        fact("late").is_none() && self.count(&suffix, 0.0) == 0.0 && self.count(&suffix, 1.0) == 1.0
    }

    fn with_top_ups(self) -> Self {
        Self { cap: self.cap + if self.is_shared() { self.count(" added", 0.0) } else { 0.0 }, ..self }
    }

    fn count(&self, suffix: &str, amount: f64) -> f64 {
        if !self.is_shared() && fact("run").is_none() {
            let mut totals = WITHOUT_RUN.lock().expect("a panic ends the instance");
            let total = totals.entry(self.key.clone()).or_default();
            *total += amount;
            return *total;
        }
        // A day may have 25 hours, and OpenClaw lets a turn take two days.
        let days = if self.period == Period::Month { 32 } else { 2 };
        host::count(&format!("{}{suffix}", self.key), amount, days * DAY_SECONDS)
    }
}

//! A limit on how often something may happen in any minute, hour or day.
//!
//! A limit of N has N counters in a ring, each of which expires a period after it is taken. The next in the ring is the
//! oldest, so the limit is reached exactly when that one has not expired.

use std::sync::Mutex;

use policy_settings::digest;
use serde::Deserialize;

use crate::bindings::copilot::policy::host;
use crate::variables::On;

/// A policy has 50,000 counters.
const MAX_COUNT: u32 = 10_000;
const DAY_SECONDS: u32 = 24 * 60 * 60;
/// The ring's position starts again after this long, which may deny early for one period.
const POSITION_SECONDS: u32 = 400 * DAY_SECONDS;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WrittenLimit {
    per_minute: Option<u32>,
    per_hour: Option<u32>,
    per_day: Option<u32>,
    #[serde(default)]
    by: Holder,
}

#[derive(Clone, Copy, Default, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Holder {
    #[default]
    Agent,
    Chat,
    Sender,
}

pub struct Limit {
    count: u32,
    period: &'static str,
    seconds: u32,
    by: Holder,
    /// The counters follow the condition and not the rule's place, so editing other rules gives nothing back.
    condition: String,
    /// The calls of this turn that have been counted. One is checked again if the host converts its arguments.
    counted: Mutex<Vec<String>>,
}

impl WrittenLimit {
    pub fn compile(self, condition: &str) -> Result<Limit, String> {
        let periods =
            [(self.per_minute, "a minute", 60), (self.per_hour, "an hour", 3600), (self.per_day, "a day", DAY_SECONDS)];
        let mut given = periods.into_iter().filter_map(|(count, period, seconds)| Some((count?, period, seconds)));
        match (given.next(), given.next()) {
            (Some((count @ 1..=MAX_COUNT, period, seconds)), None) => {
                let condition = condition.split_whitespace().collect();
                Ok(Limit { count, period, seconds, by: self.by, condition, counted: Mutex::default() })
            }
            _ => Err(format!("give one of perMinute, perHour and perDay, from 1 to {MAX_COUNT}")),
        }
    }
}

impl Limit {
    /// Counts the present turn or call, once. `what` names such events in the error.
    pub fn count(&self, on: On, what: &str) -> Result<(), String> {
        let ring = digest((&self.condition, on, self.seconds, self.by, self.holder()));
        let mut counted = self.counted.lock().expect("a panic ends the instance");
        let call = host::fact("call");
        // Each retry and fallback of a turn has an instance of its own.
        let run = host::fact("run").filter(|_| on == On::Turn).map(|run| format!("{ring} run {}", digest(run)));
        if call.as_ref().is_some_and(|call| counted.contains(call))
            || run.as_ref().is_some_and(|run| host::count(run, 0.0, self.seconds) > 0.0)
        {
            return Ok(());
        }
        let position = host::count(&ring, 1.0, POSITION_SECONDS) as u64 % u64::from(self.count);
        if host::count(&format!("{ring} {position}"), 1.0, self.seconds) > 1.0 {
            host::count(&ring, -1.0, POSITION_SECONDS);
            return Err(format!("The limit of {} {what} {} is reached.", self.count, self.period));
        }
        counted.extend(call);
        if let Some(run) = run {
            host::count(&run, 1.0, self.seconds);
        }
        Ok(())
    }

    /// What has no sender shares its agent's count. Two channels may give different people the same id.
    fn holder(&self) -> [Option<String>; 2] {
        match (self.by, host::fact("sender")) {
            (Holder::Sender, sender @ Some(_)) => [host::fact("channel"), sender],
            (Holder::Chat, _) => [host::fact("agent"), host::fact("chat")],
            _ => [host::fact("agent"), None],
        }
    }
}

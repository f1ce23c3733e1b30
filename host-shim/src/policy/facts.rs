//! What a policy may know of its turn.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use parking_lot::Mutex;

use super::Taint;
use crate::protocol::today;

/// These change while a turn runs, so they are read each time. Only a test case or a late charge fixes them.
const CHANGING: [&str; 4] = ["date", "local-time", "weekday", "tainted"];

#[derive(Default)]
pub struct Facts {
    fixed: Mutex<BTreeMap<String, String>>,
    taint: Option<Taint>,
}

impl From<BTreeMap<String, String>> for Facts {
    fn from(fixed: BTreeMap<String, String>) -> Self {
        Self { fixed: Mutex::new(fixed), taint: None }
    }
}

impl Facts {
    /// What the shim knows outranks what the host gives.
    pub fn new<'a>(known: impl Iterator<Item = (&'a str, &'a str)>, given: Option<&BTreeMap<String, String>>) -> Self {
        let mut facts = given.cloned().unwrap_or_default();
        facts.remove("date");
        facts.extend(known.map(|(name, value)| (name.to_owned(), value.to_owned())));
        facts.into()
    }

    /// The host's `tainted` can only add to what is known of the chat.
    pub fn with_taint(mut self, taint: Taint) -> Self {
        taint.update(self.fixed.get_mut().remove("tainted").is_some_and(|given| given == "true"));
        Self { taint: Some(taint), ..self }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        let fixed = self.fixed.lock().get(name).cloned();
        fixed.or_else(|| match name {
            "date" => Some(today().to_string()),
            "time-zone" => TimeZone::system().iana_name().map(str::to_owned),
            "local-time" => Some(self.now()?.strftime("%FT%R").to_string()),
            "weekday" => Some(self.now()?.strftime("%A").to_string().to_lowercase()),
            "tainted" => Some(self.taint.as_ref()?.update(false).to_string()),
            _ => None,
        })
    }

    pub fn set(&self, name: &str, value: Option<String>) {
        let mut fixed = self.fixed.lock();
        match value {
            Some(value) => fixed.insert(name.to_owned(), value),
            None => fixed.remove(name),
        };
    }

    pub fn all(&self) -> BTreeMap<String, String> {
        let fixed = self.fixed.lock().clone();
        fixed.into_iter().chain(CHANGING.iter().filter_map(|&name| Some((name.to_owned(), self.get(name)?)))).collect()
    }

    /// None in a zone that is not known, so that a rule on the hour fails and does not guess. A fixed date begins at
    /// midnight.
    fn now(&self) -> Option<DateTime> {
        if let Some(date) = self.fixed.lock().get("date") {
            return date.parse().ok();
        }
        let zone = match self.fixed.lock().get("time-zone") {
            Some(name) => DateTimeParser::new().parse_time_zone(name.trim()).ok()?,
            None => TimeZone::system(),
        };
        Some(zone.to_datetime(Timestamp::now()))
    }
}

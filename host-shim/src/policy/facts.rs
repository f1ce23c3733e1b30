//! What a policy may know of its turn.

use std::collections::BTreeMap;

use crate::protocol::today;

#[derive(Clone, Default)]
pub struct Facts(pub BTreeMap<String, String>);

impl Facts {
    /// What the shim knows outranks what the host gives.
    pub fn new<'a>(known: impl Iterator<Item = (&'a str, &'a str)>, given: Option<&BTreeMap<String, String>>) -> Self {
        let mut facts = given.cloned().unwrap_or_default();
        facts.remove("date");
        facts.extend(known.map(|(name, value)| (name.to_owned(), value.to_owned())));
        Self(facts)
    }

    /// The date is read each time, because a turn may run past midnight. Only a test case or a late charge fixes it.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| (name == "date").then(|| today().to_string()))
    }

    pub fn all(&self) -> BTreeMap<String, String> {
        self.0.clone().into_iter().chain(self.get("date").map(|date| ("date".to_owned(), date))).collect()
    }
}

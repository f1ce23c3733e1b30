//! One rule, and the calls that it matches.

use std::collections::BTreeMap;

use policy_settings::{Names, Pattern, Tools, collect_texts, excerpt, facts};
use serde::Deserialize;
use serde_json::Value;

use crate::bindings::copilot::policy::host;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    tool: Tools,
    /// A pattern for each named argument. The name `*` stands for any argument.
    #[serde(default)]
    arguments: BTreeMap<String, Pattern>,
    when: Option<Conditions>,
    unless: Option<Conditions>,
    pub action: Action,
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[default]
    Allow,
    Ask,
    Deny,
    Stop,
}

impl Rule {
    /// Whether the rule is about this tool, in a turn with the present facts.
    pub fn covers(&self, tool: &str) -> bool {
        self.tool.include(tool)
            && self.when.as_ref().is_none_or(Conditions::hold)
            && !self.unless.as_ref().is_some_and(Conditions::hold)
    }

    pub fn reads_arguments(&self) -> bool {
        !self.arguments.is_empty()
    }

    pub fn matches(&self, arguments: &Value) -> bool {
        self.arguments.iter().all(|(name, pattern)| {
            let texts = self.texts(name, arguments);
            // One harmless item must not let a whole list through, and one harmful item is enough to hold it back.
            match self.action {
                Action::Allow => !texts.is_empty() && texts.iter().all(|text| pattern.is_match(text)),
                _ => texts.iter().any(|text| pattern.is_match(text)),
            }
        })
    }

    /// Shows the approver what each pattern found.
    pub fn quote(&self, arguments: &Value) {
        for (name, pattern) in &self.arguments {
            let quote = |text: &String| Some(excerpt(name, text, pattern.find(text)?.range()));
            self.texts(name, arguments).iter().find_map(quote).inspect(|found| host::quote(found));
        }
    }

    fn texts(&self, name: &str, arguments: &Value) -> Vec<String> {
        let mut texts = Vec::new();
        collect_texts(if name == "*" { arguments } else { &arguments[name] }, self.action != Action::Allow, &mut texts);
        texts
    }
}

/// Conditions that hold if each fact is known, and has one of the values given for it.
#[derive(Deserialize)]
#[serde(try_from = "BTreeMap<String, Names>")]
struct Conditions(BTreeMap<String, Names>);

impl TryFrom<BTreeMap<String, Names>> for Conditions {
    type Error = String;

    fn try_from(conditions: BTreeMap<String, Names>) -> Result<Self, String> {
        if conditions.is_empty() {
            return Err("expected at least one fact".to_owned());
        }
        conditions.iter().try_for_each(|(fact, values)| facts::check(fact, values))?;
        Ok(Self(conditions))
    }
}

impl Conditions {
    fn hold(&self) -> bool {
        self.0.iter().all(|(fact, values)| facts::is_among(fact, values, host::fact))
    }
}

//! Allows, denies or asks about a tool call, by the first rule that matches it.

mod bindings;
mod rule;

use std::sync::OnceLock;

use serde::Deserialize;

use self::bindings::copilot::policy::host;
use self::bindings::exports::copilot::policy::calls::{self, Verdict};
use self::bindings::exports::copilot::policy::{admission, setup};
use self::rule::{Action, Rule};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(default)]
    rules: Vec<Rule>,
    /// For a call that no rule matches.
    #[serde(default)]
    default: Action,
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

fn settings() -> &'static Settings {
    SETTINGS.get().expect("the host calls `configure` first")
}

impl Settings {
    /// The rules for this tool in this turn, each with its index in the settings.
    fn rules_for(&self, tool: &str) -> impl Iterator<Item = (usize, &Rule)> {
        self.rules.iter().enumerate().filter(move |(_, rule)| rule.covers(tool))
    }

    /// Whether a call would be denied whatever its arguments, so that the model need not be offered the tool.
    fn always_denies(&self, tool: &str) -> bool {
        let deciding = self.rules_for(tool).find(|(_, rule)| rule.action != Action::Deny || !rule.reads_arguments());
        deciding.map_or(self.default, |(_, rule)| rule.action) == Action::Deny
    }
}

struct Tools;

impl setup::Guest for Tools {
    fn configure(settings: String) -> Result<(), String> {
        let settings: Settings = policy_settings::parse(&settings)?;
        if settings.rules.is_empty() && settings.default == Action::Allow {
            return Err("settings: give at least one of rules, or another default than allow".to_owned());
        }
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl admission::Guest for Tools {
    fn admit(_prompt: String, mut tools: Vec<String>) -> Result<Vec<String>, String> {
        tools.retain(|tool| settings().always_denies(tool));
        Ok(tools)
    }
}

impl calls::Guest for Tools {
    fn check(tool: String, arguments: String) -> Verdict {
        let Ok(arguments) = serde_json::from_str(&arguments) else {
            return Verdict::Deny(format!("The arguments of {tool} cannot be read."));
        };
        let matched = settings().rules_for(&tool).find(|(_, rule)| rule.matches(&arguments));
        let action = matched.map_or(settings().default, |(_, rule)| rule.action);
        let explain = |standard: String| {
            host::note(&matched.map_or("default".to_owned(), |(index, _)| format!("rules[{index}]")));
            matched.and_then(|(_, rule)| rule.reason.clone()).unwrap_or(standard)
        };
        match action {
            Action::Allow => Verdict::Allow,
            Action::Ask => {
                matched.inspect(|(_, rule)| rule.quote(&arguments));
                Verdict::Ask(explain(format!("May the agent run {tool}?")))
            }
            Action::Deny => Verdict::Deny(explain(format!("This call of {tool} is not allowed here."))),
            Action::Stop => Verdict::Stop(explain(format!("The agent tried a call of {tool} that is not allowed."))),
        }
    }
}

bindings::export!(Tools with_types_in bindings);

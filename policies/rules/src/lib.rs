//! Applies every rule whose condition holds to a turn or a tool call.

mod bindings;
mod condition;
mod limit;
mod rule;
mod variables;

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use self::bindings::copilot::policy::host;
use self::bindings::exports::copilot::policy::calls::{self, Verdict};
use self::bindings::exports::copilot::policy::{admission, amendments, routing, setup};
use self::condition::Scope;
use self::rule::{Action, Rule, WrittenRule};
use self::variables::Event;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    rules: Vec<WrittenRule>,
}

static RULES: OnceLock<Vec<Rule>> = OnceLock::new();

/// What `select` takes from the actions of the rules that hold, in order.
fn matching<T>(event: Event, select: fn(&'static Action) -> Option<T>) -> Result<Vec<(&'static Rule, T)>, String> {
    let rules = RULES.get().expect("the host calls `configure` first").iter().filter(|rule| rule.on == event.kind());
    let (mut scope, mut matched) = (Scope::new(event), Vec::new());
    for (rule, selected) in rules.filter_map(|rule| Some((rule, select(&rule.action)?))) {
        if rule.holds(&mut scope)? {
            matched.push((rule, selected));
        }
    }
    Ok(matched)
}

/// Counts the event against each limit that covers it. Gives the words for the first that is used up.
fn exceeded(rules: &[(&Rule, &Action)], what: &str) -> Option<String> {
    rules.iter().find_map(|(rule, action)| {
        let Action::Limit(limit) = action else { return None };
        limit.count(rule.on, what).err().map(|words| rule.noted(words))
    })
}

fn parse_arguments(tool: &str, arguments: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(arguments).map_err(|_| format!("The arguments of {tool} cannot be read."))
}

struct Rules;

impl setup::Guest for Rules {
    fn configure(settings: String) -> Result<(), String> {
        let Settings { rules } = policy_settings::parse(&settings)?;
        if rules.is_empty() {
            return Err("settings.rules: give at least one rule".to_owned());
        }
        let rules = rules.into_iter().enumerate().map(|(index, rule)| rule.compile(index)).collect::<Result<_, _>>()?;
        RULES.get_or_init(|| rules);
        Ok(())
    }
}

impl routing::Guest for Rules {
    fn choose(prompt: String) -> Result<Option<String>, String> {
        let rules = matching(Event::Turn { prompt: &prompt }, Action::model)?;
        let [provider, model] = ["provider", "model"].map(|name| host::fact(name).unwrap_or_default());
        let other = rules.first().filter(|(_, chosen)| !chosen.eq_ignore_ascii_case(&format!("{provider}/{model}")));
        Ok(other.map(|(rule, chosen)| rule.noted(chosen)))
    }
}

impl admission::Guest for Rules {
    fn admit(prompt: String, _tools: Vec<String>) -> Result<Vec<String>, String> {
        let rules = matching(Event::Turn { prompt: &prompt }, Action::verdict)?;
        let refusal = rules.iter().find_map(|(rule, action)| match action {
            Action::Refuse(words) => Some(rule.noted(words)),
            _ => None,
        });
        refusal.or_else(|| exceeded(&rules, "turns")).map_or(Ok(Vec::new()), Err)
    }
}

impl amendments::Guest for Rules {
    fn amend(tool: String, arguments: String) -> Result<Option<String>, String> {
        let mut args = parse_arguments(&tool, &arguments)?;
        let rules = matching(Event::Call { tool: &tool, args: &args }, Action::fields)?;
        for &(rule, fields) in &rules {
            rule.note();
            args.extend(fields.clone());
        }
        Ok((!rules.is_empty()).then(|| Value::Object(args).to_string()))
    }
}

impl calls::Guest for Rules {
    /// Stop beats deny, which beats ask. A call that a rule forbids does not count against a limit.
    fn check(tool: String, arguments: String) -> Verdict {
        let matched = parse_arguments(&tool, &arguments)
            .and_then(|args| Ok((matching(Event::Call { tool: &tool, args: &args }, Action::verdict)?, args)));
        let (mut rules, args) = match matched {
            Ok(matched) => matched,
            Err(why) => return Verdict::Deny(why),
        };
        rules.sort_by_key(|(_, action)| (!matches!(action, Action::Stop(_)), !matches!(action, Action::Deny(_))));
        let mut questions = Vec::new();
        for (rule, action) in &rules {
            match action {
                Action::Stop(words) => return Verdict::Stop(rule.noted(words)),
                Action::Deny(words) => return Verdict::Deny(rule.noted(words)),
                Action::Ask(words) => {
                    rule.quote(&args);
                    questions.push(rule.noted(words));
                }
                _ => {}
            }
        }
        if let Some(words) = exceeded(&rules, "such calls") {
            return Verdict::Deny(words);
        }
        if questions.is_empty() { Verdict::Allow } else { Verdict::Ask(questions.join("\n")) }
    }
}

bindings::export!(Rules with_types_in bindings);

//! Compares a fact or the tool with names as the `tools` policy does. CEL's own `==` would never hold for `'bash'`,
//! `'group:web'` or `'telegram:5003'`.

use cel::common::ast::{Expr, operators};
use policy_settings::{Names, Tools, core_tools, facts};

use super::comparison::Comparison;
use super::operands::operands_mut;
use crate::bindings::copilot::policy::host;
use crate::variables::{Event, Variable};

const TRIGGERS: &[&str] = &["user", "cron", "heartbeat", "completion", "memory", "manual", "budget", "overflow"];
/// A shorter name is one edit away from too many others.
const SHORTEST_MISSPELT: usize = 4;

pub struct NameTest {
    subject: Subject,
    is_negated: bool,
}

enum Subject {
    Tool(Tools),
    /// The flag says whether `''` is among the names, which stands for a fact that is not known.
    Fact(&'static str, Names, bool),
}

/// No condition can spell this name.
pub fn stand_in(index: usize) -> String {
    format!("@{index}")
}

/// Moves each comparison with names out of the expression, and leaves its stand-in.
pub fn extract(expr: &mut Expr, tests: &mut Vec<NameTest>) -> Result<(), String> {
    let Some(test) = Comparison::of(expr).and_then(|comparison| NameTest::of(&comparison).transpose()) else {
        return operands_mut(expr).into_iter().try_for_each(|operand| extract(operand, tests));
    };
    *expr = Expr::Ident(stand_in(tests.len()));
    tests.push(test?);
    Ok(())
}

impl NameTest {
    fn of(comparison: &Comparison) -> Result<Option<Self>, String> {
        let texts = || comparison.constants.iter().filter_map(|constant| constant.text());
        let names: Names = texts().filter(|text| !text.is_empty()).collect();
        let subject = match comparison.variable {
            _ if !comparison.is_equality() => return Ok(None),
            Variable::Tool => {
                names.0.iter().try_for_each(|name| check_spelling(name))?;
                Subject::Tool(names.try_into()?)
            }
            Variable::Text(fact) => {
                facts::check(fact, &names)?;
                facts::check_values(fact, &names, if fact == "trigger" { TRIGGERS } else { &[] })?;
                Subject::Fact(fact, names, texts().any(str::is_empty))
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { subject, is_negated: comparison.operator == operators::NOT_EQUALS }))
    }

    pub fn holds(&self, event: Event) -> bool {
        let is_named = match &self.subject {
            Subject::Tool(tools) => matches!(event, Event::Call { tool, .. } if tools.include(tool)),
            Subject::Fact(fact, names, or_unknown) => {
                facts::is_among(fact, names, host::fact) || *or_unknown && host::fact(fact).is_none()
            }
        };
        is_named != self.is_negated
    }
}

/// Plugins add tools of any name, so only a near miss of one of OpenClaw's own is known to be a mistake.
fn check_spelling(name: &str) -> Result<(), String> {
    if name.len() < SHORTEST_MISSPELT || name.contains('*') || core_tools().any(|tool| tool == name) {
        return Ok(());
    }
    match core_tools().find(|tool| tool.len().abs_diff(name.len()) <= 1 && strsim::osa_distance(tool, name) == 1) {
        Some(tool) => Err(format!("`{name}` looks like a misspelt `{tool}`; if not, write tool.matches('^{name}$')")),
        None => Ok(()),
    }
}

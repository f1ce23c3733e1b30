//! One rule, as the operator writes it and as it is applied.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::bindings::copilot::policy::host;
use crate::condition::{Condition, Scope};
use crate::limit::{Limit, WrittenLimit};
use crate::variables::On;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenRule {
    on: On,
    r#if: Option<String>,
    refuse: Option<String>,
    model: Option<String>,
    deny: Option<String>,
    ask: Option<String>,
    stop: Option<String>,
    set: Option<Map<String, Value>>,
    limit: Option<WrittenLimit>,
}

pub struct Rule {
    index: usize,
    pub on: On,
    condition: Condition,
    pub action: Action,
}

pub enum Action {
    Refuse(String),
    Model(String),
    Deny(String),
    Ask(String),
    Stop(String),
    Set(Map<String, Value>),
    Limit(Limit),
}

impl WrittenRule {
    pub fn compile(self, index: usize) -> Result<Rule, String> {
        let at = |field: &'static str| move |why: String| format!("settings.rules[{index}]{field}: {why}");
        let Self { on, r#if, refuse, model, deny, ask, stop, set, limit } = self;
        let source = r#if.as_deref().unwrap_or("true");
        let condition = Condition::new(source, on).map_err(at(".if"))?;
        let model = model.map(check_model).transpose().map_err(at(".model"))?;
        let limit = limit.map(|limit| limit.compile(source)).transpose().map_err(at(".limit"))?;
        let actions = [
            (refuse.map(Action::Refuse), Some(On::Turn)),
            (model.map(Action::Model), Some(On::Turn)),
            (deny.map(Action::Deny), Some(On::Call)),
            (ask.map(Action::Ask), Some(On::Call)),
            (stop.map(Action::Stop), Some(On::Call)),
            (set.map(Action::Set), Some(On::Call)),
            (limit.map(Action::Limit), None),
        ];
        let mut given = actions.into_iter().filter_map(|(action, only_on)| Some((action?, only_on)));
        match (given.next(), given.next()) {
            (Some((action, only_on)), None) if only_on.is_none_or(|only_on| only_on == on) => {
                Ok(Rule { index, on, condition, action })
            }
            _ if on == On::Turn => Err(at("")("a rule on a turn takes one of refuse, model and limit".into())),
            _ => Err(at("")("a rule on a call takes one of deny, ask, stop, set and limit".into())),
        }
    }
}

fn check_model(written: String) -> Result<String, String> {
    match written.split_once('/').map(|(provider, id)| (provider.trim(), id.trim())) {
        Some((provider, id)) if !provider.is_empty() && !id.is_empty() => Ok(format!("{provider}/{id}")),
        _ => Err("write it as provider/model".to_owned()),
    }
}

impl Rule {
    pub fn holds(&self, scope: &mut Scope) -> Result<bool, String> {
        let failed = |why| self.noted(format!("This is not allowed, because rules[{}] failed: {why}.", self.index));
        self.condition.holds(scope).map_err(failed)
    }

    /// Names the rule in the audit.
    pub fn note(&self) {
        host::note(&format!("rules[{}]", self.index));
    }

    /// Shows the approver what the condition is about.
    pub fn quote(&self, args: &Map<String, Value>) {
        self.condition.excerpts(args).iter().for_each(|excerpt| host::quote(excerpt));
    }

    /// Gives `words` as this rule's answer.
    pub fn noted(&self, words: impl ToString) -> String {
        self.note();
        words.to_string()
    }
}

impl Action {
    pub fn model(&self) -> Option<&String> {
        if let Self::Model(model) = self { Some(model) } else { None }
    }

    pub fn fields(&self) -> Option<&Map<String, Value>> {
        if let Self::Set(fields) = self { Some(fields) } else { None }
    }

    /// An action that decides whether something goes ahead, and does not change it.
    pub fn verdict(&self) -> Option<&Self> {
        (!matches!(self, Self::Model(_) | Self::Set(_))).then_some(self)
    }
}

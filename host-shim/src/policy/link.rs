//! One policy in one turn: its instance, and the record of what it decides.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::audit::{self, Record};
use super::entry::Policy;
use super::{Facts, Runner, Vault};
use crate::component::policy::{Call, Export, Input, Outcome, Trace};
use crate::component::{MAX_LOG_LINES, one_line};
use crate::config::PolicyMode;
use crate::json::for_each_string;
use crate::protocol::{Cause, Notice};
use crate::secrets::Redactor;

/// Of a record's input, and again of its answer.
const MAX_DETAIL_BYTES: usize = 256 << 10;

const MAX_ALERTS_IN_A_DAY: f64 = 50.0;
const MAX_NOTICES_IN_A_TURN: usize = 32;
/// Counts the lines for the owner, among the policy's own counters.
const ALERTS_KEY: &str = "\0alerts";

pub struct Link {
    pub policy: Arc<Policy>,
    /// It keeps the code that was current when the turn began.
    pub runner: Runner,
    /// Set by a fault that would have ended the turn, had the policy been enforced.
    is_retired: bool,
    is_incognito: bool,
    pub cause: Arc<Cause>,
    /// The notes of its last question, which the record of the answer repeats.
    pub asked_with: Vec<String>,
    log_lines: u32,
    /// What it has told people, until that is passed on.
    pub notices: Vec<Notice>,
    told: usize,
}

impl Link {
    pub fn new(policy: Arc<Policy>, facts: Arc<Facts>, vault: &Arc<Mutex<Vault>>, is_incognito: bool) -> Self {
        let vault = (policy.mode == PolicyMode::Enforce).then(|| vault.clone());
        let runner =
            Runner::with_vault(policy.program(), policy.settings.clone(), facts, policy.counters.clone(), vault);
        let (cause, asked_with, notices) = Default::default();
        Self { policy, runner, is_retired: false, is_incognito, cause, asked_with, log_lines: 0, notices, told: 0 }
    }

    pub fn is_enforced(&self) -> bool {
        self.policy.mode == PolicyMode::Enforce
    }

    /// Whether it hides values in the chat's vault.
    pub fn seals(&self) -> bool {
        self.is_enforced() && self.runner.program.seals
    }

    pub fn answers(&self, export: Export) -> bool {
        // One that only monitors has no call wait for it.
        self.runner.program.exports(export) && !self.is_retired && (self.is_enforced() || export != Export::Left)
    }

    /// Asks the policy, and records its answer. One that only monitors allows everything.
    pub fn decide(&mut self, input: &Input, redactor: &Redactor) -> Outcome {
        let started = Instant::now();
        let (outcome, trace) = self.runner.decide(input);
        self.log(&trace.output, redactor);
        if matches!(outcome, Outcome::Share { .. }) && trace.notes.is_empty() && trace.messages.is_empty() {
            return outcome;
        }
        if self.is_enforced() && input.export() != Export::Choose {
            trace.messages.iter().for_each(|(text, for_owner)| self.tell(redactor.redact(text), *for_owner));
        }
        if matches!(outcome, Outcome::Fault { .. }) {
            self.is_retired = !self.is_enforced() && !matches!(input.export(), Export::Amend | Export::Check);
        }
        // A later version may refuse what this one allowed, so a replay needs those too. Unchanged text is too plentiful.
        let is_wanted = self.policy.audits_inputs && input.export() != Export::Rewrite;
        if outcome != Outcome::Allow || !trace.notes.is_empty() || !trace.messages.is_empty() || is_wanted {
            self.record(input, &outcome, &trace, redactor);
        }
        self.policy.tally(outcome.name(), started.elapsed());
        match outcome {
            _ if !self.is_enforced() => Outcome::Allow,
            Outcome::Ask { reason } => {
                self.asked_with = trace.notes;
                let quotes = trace.quotes.iter().map(|quote| format!("\nMatched {quote}"));
                Outcome::Ask { reason: std::iter::once(reason).chain(quotes).collect() }
            }
            outcome => outcome,
        }
    }

    /// Records what the policy did not decide itself: a person answered, or the shim objected on its behalf. An
    /// incognito chat's record goes without the `words`.
    pub fn record_other(&self, outcome: &'static str, fields: Value, mut words: Value, redactor: &Redactor) {
        let mut record = self.new_record();
        extend(&mut record, fields);
        record.insert("outcome".into(), outcome.into());
        if !self.is_incognito {
            for_each_string(&mut words, &mut |text| *text = redactor.redact(text));
            extend(&mut record, words);
        }
        self.policy.audit.append(&record);
        self.policy.tally(outcome, Duration::ZERO);
    }

    fn tell(&mut self, message: String, for_owner: bool) {
        let count_alert = || self.policy.counters.add(ALERTS_KEY, 1.0, 24 * 60 * 60, Timestamp::now().as_second());
        self.told += 1;
        if self.told > MAX_NOTICES_IN_A_TURN || for_owner && count_alert().is_ok_and(|sent| sent > MAX_ALERTS_IN_A_DAY)
        {
            return tracing::warn!(
                "policy {} has said too much, so its message is only in the audit",
                self.policy.name
            );
        }
        self.notices.push(Notice { kind: "policy".to_owned(), message, for_user: !for_owner, for_owner });
    }

    fn log(&mut self, output: &str, redactor: &Redactor) {
        let name = &self.policy.name;
        for line in output.lines().filter(|_| !self.is_incognito) {
            self.log_lines = self.log_lines.saturating_add(1);
            match self.log_lines {
                ..MAX_LOG_LINES => tracing::info!("policy {name}: {}", one_line(&redactor.redact(line))),
                MAX_LOG_LINES => tracing::warn!("policy {name} has printed {MAX_LOG_LINES} lines, the most for a turn"),
                _ => return,
            }
        }
    }

    fn new_record(&self) -> Record {
        let (policy, facts) = (&self.policy, self.runner.facts());
        let mut record = Record::new();
        let fields = json!({
            "version": audit::VERSION,
            // A fixed number of digits lets the times be sorted as text.
            "time": format!("{:.6}", Timestamp::now()),
            "run": facts.get("run"),
            "agent": facts.get("agent"),
            "policy": policy.name,
            "digest": self.runner.program.sha256,
            "mode": policy.mode,
        });
        extend(&mut record, fields);
        record.extend((!self.cause.is_unknown()).then(|| ("cause".to_owned(), json!(*self.cause))));
        record
    }

    fn record(&self, input: &Input, outcome: &Outcome, trace: &Trace, redactor: &Redactor) {
        let mut record = self.new_record();
        record.insert("export".into(), json!(input.export()));
        match input {
            Input::Amend(Call { tool, .. }) | Input::Check(Call { tool, .. }) => {
                extend(&mut record, json!({ "tool": tool }))
            }
            Input::Rewrite { place, .. } => extend(&mut record, json!({ "place": place })),
            _ => {}
        }
        record.insert("outcome".into(), outcome.name().into());

        // A policy's own words may quote the chat, so an incognito chat's record has none.
        let mut details = Vec::new();
        if !self.is_incognito {
            let with_inputs = self.policy.audits_inputs;
            let quotes_input = matches!(outcome, Outcome::Rewrite { .. } | Outcome::Amend { .. });
            details.extend((with_inputs || !quotes_input).then(|| json!(outcome)));
            details.push(json!({ "notes": trace.notes }));
            let told: Vec<_> = trace.messages.iter().map(|(text, _)| text).collect();
            details.extend((!told.is_empty()).then(|| json!({ "told": told })));
            details.extend(with_inputs.then(|| {
                json!({ "input": json!(input)["input"], "facts": self.runner.facts().all(), "counters": trace.counters })
            }));
        }
        for mut detail in details {
            if detail.to_string().len() > MAX_DETAIL_BYTES {
                detail = json!({ "truncated": true });
            }
            for_each_string(&mut detail, &mut |text| *text = redactor.redact(text));
            extend(&mut record, detail);
        }
        self.policy.audit.append(&record);
    }
}

fn extend(record: &mut Record, fields: Value) {
    if let Value::Object(fields) = fields {
        record.extend(fields);
    }
}

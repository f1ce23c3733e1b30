//! A policy's instance for one turn. It starts with the first decision, and again after a fault.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::Facts;
use super::counters::Counters;
use super::vault::{self, MAX_KIND_BYTES, Vault};
use crate::component::policy::{Imports, Input, Instance, Outcome, Program, Trace};

/// Each call has its own deadline, but a turn may make thousands.
const TIME_FOR_A_TURN: Duration = Duration::from_secs(15);

pub struct Runner {
    pub program: Arc<Program>,
    settings: Arc<str>,
    context: Arc<Context>,
    instance: Option<Instance>,
    busy: Duration,
}

struct Context {
    facts: Arc<Facts>,
    counters: Arc<Counters>,
    /// Without one, a sealed value gets a label.
    vault: Option<Arc<Mutex<Vault>>>,
    /// Whether the policy is only asked what it would do, so that its counts must leave no trace.
    is_trial: bool,
}

impl Imports for Context {
    fn fact(&self, name: &str) -> Option<String> {
        self.facts.get(name)
    }

    fn count(&self, key: &str, amount: f64, ttl_seconds: u32) -> anyhow::Result<f64> {
        let stored = if self.is_trial { 0.0 } else { amount };
        Ok(self.counters.add(key, stored, ttl_seconds, Timestamp::now().as_second())? + (amount - stored))
    }

    fn seal(&self, kind: &str, value: &str) -> anyhow::Result<String> {
        let is_word = (1..=MAX_KIND_BYTES).contains(&kind.len()) && kind.bytes().all(|byte| byte.is_ascii_lowercase());
        ensure!(is_word, "it sealed a value whose kind is no word of up to {MAX_KIND_BYTES} lower-case letters");
        Ok(self.vault.as_ref().map_or_else(|| vault::label(kind), |vault| vault.lock().seal(kind, value)))
    }
}

impl Runner {
    /// `settings` is JSON.
    pub fn new(program: Arc<Program>, settings: Arc<str>, facts: Arc<Facts>, counters: Arc<Counters>) -> Self {
        Self::with_vault(program, settings, facts, counters, None)
    }

    pub(super) fn with_vault(
        program: Arc<Program>,
        settings: Arc<str>,
        facts: Arc<Facts>,
        counters: Arc<Counters>,
        vault: Option<Arc<Mutex<Vault>>>,
    ) -> Self {
        let context = Arc::new(Context { facts, counters, vault, is_trial: false });
        Self { program, settings, context, instance: None, busy: Duration::ZERO }
    }

    /// What another instance would decide with these facts. It changes no counter.
    pub fn trial(&self, facts: Arc<Facts>, input: &Input) -> Outcome {
        let context = Context { facts, counters: self.context.counters.clone(), vault: None, is_trial: true };
        match Instance::new(&self.program, &self.settings, Arc::new(context)).0 {
            Ok(mut instance) => instance.decide(input).0,
            Err(reason) => Outcome::Fault { reason },
        }
    }

    /// Tries the settings on an instance that knows no facts, and whose counters are thrown away.
    pub fn try_settings(program: &Program, settings: &str) -> Result<(), String> {
        let context =
            Context { facts: Arc::default(), counters: Arc::new(Counters::in_memory()), vault: None, is_trial: true };
        Instance::new(program, settings, Arc::new(context)).0.map(drop)
    }

    pub fn facts(&self) -> &Facts {
        &self.context.facts
    }

    pub fn decide(&mut self, input: &Input) -> (Outcome, Trace) {
        if self.busy > TIME_FOR_A_TURN {
            let reason = format!("it has run for more than {TIME_FOR_A_TURN:?} in this turn");
            return (Outcome::Fault { reason }, Trace::default());
        }
        let started = Instant::now();
        let decided = self.ask(input);
        self.busy += started.elapsed();
        decided
    }

    fn ask(&mut self, input: &Input) -> (Outcome, Trace) {
        let (mut instance, printed) = match self.instance.take() {
            Some(instance) => (instance, String::new()),
            None => match Instance::new(&self.program, &self.settings, self.context.clone()) {
                (Ok(instance), trace) => (instance, trace.output),
                (Err(reason), trace) => return (Outcome::Fault { reason }, trace),
            },
        };
        let (outcome, mut trace) = instance.decide(input);
        trace.output.insert_str(0, &printed);
        self.instance = Some(instance).filter(|_| !matches!(outcome, Outcome::Fault { .. }));
        (outcome, trace)
    }
}

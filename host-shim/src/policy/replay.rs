//! Runs a policy outside any turn, on given facts and on counters that are thrown away.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::Facts;
use super::counters::Counters;
use crate::component::policy::{Imports, Input, Instance, Outcome, Program, Trace};

pub struct Replayer<'p> {
    program: &'p Program,
    context: Arc<Context>,
    /// The instance of the run that was replayed last, and that run's id.
    current: Option<(String, Instance)>,
}

struct Context {
    facts: Mutex<Facts>,
    counters: Counters,
}

impl Imports for Context {
    fn fact(&self, name: &str) -> Option<String> {
        self.facts.lock().get(name)
    }

    fn count(&self, key: &str, amount: f64, ttl_seconds: u32) -> anyhow::Result<f64> {
        self.counters.add(key, amount, ttl_seconds, Timestamp::now().as_second())
    }
}

impl<'p> Replayer<'p> {
    pub fn new(program: &'p Program) -> Self {
        let context = Context { facts: Mutex::default(), counters: Counters::in_memory() };
        Self { program, context: Arc::new(context), current: None }
    }

    pub fn try_settings(&self, settings: &str) -> Result<(), String> {
        Instance::new(self.program, settings, self.context.clone()).0.map(drop)
    }

    /// Sets what the next decision sees. Counters that are not named keep their totals.
    pub fn arrange(&self, facts: BTreeMap<String, String>, counters: BTreeMap<String, f64>) {
        *self.context.facts.lock() = Facts(facts);
        counters.into_iter().for_each(|(key, total)| self.context.counters.preset(key, total));
    }

    /// Successive decisions of one `run` share an instance, as they do in a turn.
    pub fn decide(&mut self, run: Option<&str>, settings: &str, input: &Input) -> (Outcome, Trace) {
        let mut instance = match self.current.take() {
            Some((last, instance)) if Some(last.as_str()) == run => instance,
            _ => match Instance::new(self.program, settings, self.context.clone()) {
                (Ok(instance), _) => instance,
                (Err(reason), trace) => return (Outcome::Fault { reason }, trace),
            },
        };
        let (outcome, trace) = instance.decide(input);
        let is_sound = !matches!(outcome, Outcome::Fault { .. });
        self.current = run.filter(|_| is_sound).map(|run| (run.to_owned(), instance));
        (outcome, trace)
    }
}

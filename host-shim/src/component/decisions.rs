//! The component's decisions as plain methods. Their callers need not know which component or version answers.

use std::time::Duration;

use super::instance::Guest;
use crate::failure::{Cause, Failure, Result};
use crate::wit::auth::{Account, Agent, Request};
use crate::wit::byok::Route;
use crate::wit::doctor::{Finding, Observation};
use crate::wit::errors::Complaint;
use crate::wit::failover::Advice;
use crate::wit::headers::{Header, Selection};
use crate::wit::recovery::{EndedTurn, Opening, Refusals};
use crate::wit::results::{Output, Shown};
use crate::wit::retries::Outage;
use crate::wit::runtime_errors::Condition;
use crate::wit::staleness::Verdict;
use crate::wit::threads::{Binding, Chat, Memory, Plan, Settings, Stored, Wishes};
use crate::wit::tools::{Offer, Tool};
use crate::wit::transcript::Entry;
use crate::wit::types::{Message, Model, Notice};

impl Guest {
    pub fn home(&mut self, agent: &Agent) -> Result<String> {
        self.call(|wit, store| wit.auth.call_home(store, agent))?
    }

    pub fn account(&mut self, request: &Request) -> Result<Account> {
        self.call(|wit, store| wit.auth.call_resolve(store, request))?
    }

    pub fn select_headers(&mut self, configured: &[Header]) -> Result<Selection> {
        self.call(|wit, store| wit.headers.call_select(store, configured))
    }

    pub fn route(&mut self, model: &Model) -> Result<Route> {
        self.call(|wit, store| wit.byok.call_locate(store, model))?
    }

    pub fn declare_tools(&mut self, model: &Model, tools: &[Tool], can_ask: bool) -> Result<Offer> {
        self.call(|wit, store| wit.tools.call_declare(store, model, tools, can_ask))
    }

    pub fn thread_key(&mut self, model: &Model, account: &Account, workspace: &str) -> Result<String> {
        self.call(|wit, store| wit.threads.call_key(store, model, account, workspace))
    }

    pub fn needs_history(&mut self, stored: &Stored, key: &str, cursor: &str) -> Result<bool> {
        self.call(|wit, store| wit.threads.call_needs_history(store, stored, key, cursor))
    }

    pub fn choose_thread(&mut self, chat: &Chat) -> Result<Plan> {
        self.call(|wit, store| wit.threads.call_choose(store, chat))
    }

    pub fn configure_thread(&mut self, model: &Model, wishes: &Wishes, memory: &Memory) -> Result<Settings> {
        self.call(|wit, store| wit.threads.call_configure(store, model, wishes, memory))
    }

    pub fn after_compaction(&mut self, memory: &Memory, succeeded: bool) -> Result<Memory> {
        self.call(|wit, store| wit.threads.call_after_compaction(store, memory, succeeded))
    }

    pub fn recap(&mut self, model: &Model, unseen: &[Message]) -> Result<Option<String>> {
        self.call(|wit, store| wit.recap.call_write(store, model, unseen))
    }

    pub fn is_stale(&mut self, binding: &Binding, key: &str) -> Result<bool> {
        self.call(|wit, store| wit.staleness.call_is_stale(store, binding, key))
    }

    /// `counted` is the number of failed resumes in the binding.
    pub fn after_failed_resume(&mut self, failure: &Failure, counted: u32) -> Result<Verdict> {
        if self.blames_thread(failure)? {
            return Ok(Verdict::ReplaceThread);
        }
        self.call(|wit, store| wit.staleness.call_after_failed_resume(store, failure, counted))
    }

    pub fn needs_reload(&mut self, failure: &Failure) -> Result<bool> {
        self.call(|wit, store| wit.staleness.call_needs_reload(store, failure))
    }

    pub fn accepts_images(&mut self, input: Option<&[String]>) -> Result<bool> {
        self.call(|wit, store| wit.results.call_accepts_images(store, input))
    }

    pub fn show_result(&mut self, output: &Output, accepts_images: bool) -> Result<Shown> {
        self.call(|wit, store| wit.results.call_show(store, output, accepts_images))
    }

    pub fn error_reports(&mut self, message: &str, condition: Condition) -> Result<bool> {
        self.call(|wit, store| wit.runtime_errors.call_reports(store, message, condition))
    }

    pub fn advise_failover(&mut self, code: &str) -> Result<Advice> {
        self.call(|wit, store| wit.failover.call_advise(store, code))
    }

    pub fn classify(&mut self, complaint: &Complaint, credential: &str) -> Result<Failure> {
        self.call(|wit, store| wit.errors.call_classify(store, complaint, credential))
    }

    pub fn blames_thread(&mut self, failure: &Failure) -> Result<bool> {
        self.call(|wit, store| wit.errors.call_blames_thread(store, failure))
    }

    pub fn cause(&mut self, failure: &Failure) -> Result<Option<Cause>> {
        Ok(self.call(|wit, store| wit.causes.call_name(store, failure))?.as_deref().and_then(Cause::named))
    }

    pub fn is_transient(&mut self, failure: &Failure) -> Result<bool> {
        self.call(|wit, store| wit.retries.call_is_transient(store, failure))
    }

    /// None if the turn should give up.
    pub fn retry_delay(&mut self, failure: &Failure, outage: Outage) -> Result<Option<Duration>> {
        Ok(self.call(|wit, store| wit.retries.call_delay(store, failure, outage))?.map(Duration::from_millis))
    }

    pub fn judge(&mut self, observation: &Observation) -> Result<Vec<Finding>> {
        self.call(|wit, store| wit.doctor.call_judge(store, observation))
    }

    pub fn refusals_after_turn(&mut self, refusals: &Refusals, turn: &EndedTurn) -> Result<Refusals> {
        self.call(|wit, store| wit.recovery.call_after_turn(store, refusals, turn))
    }

    /// The error in `outcome` is None if there was nothing to compact.
    pub fn refusals_after_compaction(
        &mut self,
        refusals: &Refusals,
        outcome: Result<(), Option<&Failure>>,
    ) -> Result<Refusals> {
        self.call(|wit, store| wit.recovery.call_after_compaction(store, refusals, outcome))
    }

    pub fn summary_is_partial(&mut self, used: u64, limit: u64) -> Result<bool> {
        self.call(|wit, store| wit.recovery.call_summary_is_partial(store, used, limit))
    }

    /// The unseen messages without the parts that a provider refused. None if they have no such part.
    pub fn withhold(&mut self, refusals: &Refusals, unseen: &[Message]) -> Result<Option<Vec<Message>>> {
        if *refusals == Refusals::default() {
            return Ok(None);
        }
        self.call(|wit, store| wit.recovery.call_withhold(store, refusals, unseen))
    }

    pub fn explain_opening(&mut self, opening: &Opening) -> Result<Vec<Notice>> {
        self.call(|wit, store| wit.recovery.call_explain(store, opening))
    }

    pub fn interrupted_round(&mut self, session_id: &str, run_id: &str, reply: &String) -> Result<Vec<Entry>> {
        self.call(|wit, store| wit.recovery.call_interrupted_round(store, session_id, run_id, reply))
    }
}

//! The component's exports as plain methods, apart from `provider`.

use wasmtime::component::ResourceAny;

use super::instance::Guest;
use crate::failure::{ErrorCode, Failure, Result};
use crate::wit::admission::{Admitted, Agent, Failover, Header, HeaderSelection, Request};
use crate::wit::chat::{Action, Clock, Input, Setup};
use crate::wit::doctor::{Finding, Observation};
use crate::wit::types::{Model, RawError};

/// A `chat.turn`. It is valid only in the instance that started it.
#[derive(Clone, Copy)]
pub struct TurnHandle(ResourceAny);

impl Guest {
    pub fn select_headers(&mut self, configured: &[Header]) -> Result<HeaderSelection> {
        self.call(|wit, store| wit.copilot_harness_admission().call_select_headers(store, configured))
    }

    pub fn admit(&mut self, request: &Request) -> Result<Admitted> {
        self.call(|wit, store| wit.copilot_harness_admission().call_admit(store, request))?
    }

    pub fn home(&mut self, agent: &Agent) -> Result<String> {
        self.call(|wit, store| wit.copilot_harness_admission().call_home(store, agent))?
    }

    pub fn prompt_limit(&mut self, model: &Model) -> Result<Option<u32>> {
        self.call(|wit, store| wit.copilot_harness_admission().call_prompt_limit(store, model))
    }

    pub fn classify(&mut self, error: &RawError, credential: &str) -> Result<Failure> {
        self.call(|wit, store| wit.copilot_harness_admission().call_classify(store, error, credential))
    }

    pub fn advise_failover(&mut self, code: ErrorCode) -> Result<Failover> {
        self.call(|wit, store| wit.copilot_harness_admission().call_advise_failover(store, code))
    }

    pub fn start_turn(&mut self, setup: &Setup) -> Result<TurnHandle> {
        self.call(|wit, store| wit.copilot_harness_chat().turn().call_constructor(store, setup).map(TurnHandle))
    }

    pub fn step(&mut self, TurnHandle(turn): TurnHandle, clock: Clock, inputs: &[Input]) -> Result<Vec<Action>> {
        self.call(|wit, store| wit.copilot_harness_chat().turn().call_step(store, turn, clock, inputs))
    }

    pub fn forget_turn(&mut self, binding: String) -> Result<Option<String>> {
        self.call(|wit, store| wit.copilot_harness_chat().call_forget_turn(store, &binding))
    }

    pub fn judge(&mut self, observation: &Observation) -> Result<Vec<Finding>> {
        self.call(|wit, store| wit.copilot_harness_doctor().call_judge(store, observation))
    }
}

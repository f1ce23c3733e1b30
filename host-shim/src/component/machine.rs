//! The part of the facade that runs one turn: the guest's state machine, and the filters in front of it.

use wasmtime::component::ResourceAny;

use super::instance::{Guest, start_deadline};
use crate::failure::Result;
use crate::wit::limits::Fitted;
use crate::wit::turn::{Action, Event, Happening, Interruption, Setup, ToolResult};
use crate::wit::types::Model;
use crate::wit::types::ModelOptions;

/// The state of one turn. It is valid only in the instance that started it.
pub struct Machine {
    machine: ResourceAny,
    reader: ResourceAny,
    limiter: ResourceAny,
}

/// Something that a turn is told.
pub enum Input {
    Event(Event),
    /// An event of the runtime that the WIT has no case for. `data` is JSON.
    Named {
        name: String,
        data: String,
    },
    /// The runtime's report of a model call. The guest turns it into a usage event.
    Usage {
        id: Option<String>,
        model: String,
        data: String,
    },
}

/// Changes the events between the guest's reader and its state machine.
pub type Filter<'a> = &'a mut dyn FnMut(Vec<Event>) -> Vec<Event>;

/// What the guest asks for after a batch of inputs.
pub struct Step {
    pub actions: Vec<Action>,
    /// Whether the inputs held an interruption, in which case the actions must finish the turn.
    pub interrupted: bool,
}

impl Input {
    pub fn happening(&self) -> Option<&Happening> {
        if let Self::Event(event) = self { Some(&event.what) } else { None }
    }

    pub fn is_delta(&self) -> bool {
        matches!(self.happening(), Some(Happening::Text(_) | Happening::Reasoning(_)))
    }
}

impl From<Happening> for Input {
    fn from(what: Happening) -> Self {
        Self::Event(Event { id: None, what })
    }
}

impl Guest {
    /// `prompt_bytes` is the size of the text that was sent.
    pub fn start_turn(&mut self, setup: &Setup, options: &ModelOptions, prompt_bytes: usize) -> Result<Machine> {
        self.call(|wit, store| {
            Ok(Machine {
                reader: wit.replies.reader().call_constructor(&mut *store, &setup.model, options)?,
                limiter: wit.limits.limiter().call_constructor(&mut *store, &setup.model, prompt_bytes as u64)?,
                machine: wit.turn.machine().call_constructor(store, setup)?,
            })
        })
    }

    /// Tells the turn what has happened, in order.
    pub fn step(&mut self, turn: &Machine, mut inputs: Vec<Input>, filter: Option<Filter>) -> Result<Step> {
        self.count_usage(&mut inputs)?;
        self.apply_limits(turn, &mut inputs)?;
        let interrupted = inputs.iter().any(|input| matches!(input.happening(), Some(Happening::Interrupted(_))));
        Ok(Step { actions: self.advance(turn, inputs, filter)?, interrupted })
    }

    pub fn fit_result(&mut self, turn: &Machine, returned: &ToolResult, invalid_arguments: bool) -> Result<Fitted> {
        self.call(|wit, store| wit.limits.limiter().call_fit(store, turn.limiter, returned, invalid_arguments))
    }

    /// Cuts a result for the transcript alone. The turn's limiter is not told, since it counts what the model is given.
    pub fn fit_for_transcript(&mut self, model: &Model, returned: &ToolResult) -> Result<ToolResult> {
        self.call(|wit, store| {
            let limiter = wit.limits.limiter().call_constructor(&mut *store, model, 0)?;
            let fitted = wit.limits.limiter().call_fit(&mut *store, limiter, returned, false)?;
            limiter.resource_drop(store)?;
            Ok(fitted.for_transcript)
        })
    }

    pub fn recap_bytes(&mut self, turn: &Machine) -> Result<u32> {
        self.call(|wit, store| wit.limits.limiter().call_recap_bytes(store, turn.limiter))
    }

    /// Replaces each usage report with the event that it counts as.
    fn count_usage(&mut self, inputs: &mut [Input]) -> Result<()> {
        for input in inputs {
            if let Input::Usage { id, model, data } = input {
                let usage = self.call(|wit, store| wit.usage.call_count(store, model, data))?;
                *input = Input::Event(Event { id: id.take(), what: Happening::Usage(usage) });
            }
        }
        Ok(())
    }

    /// Shows the inputs to the turn's limiter. If it stops the turn, an interruption replaces the remaining inputs.
    fn apply_limits(&mut self, turn: &Machine, inputs: &mut Vec<Input>) -> Result<()> {
        use Happening::{Reasoning, Text, ToolReturned, ToolSettled};
        let stop = self.call(|wit, store| {
            let limiter = wit.limits.limiter();
            for (index, input) in inputs.iter().enumerate() {
                let failure = match input {
                    Input::Event(Event { what: Text(_) | Reasoning(_) | ToolReturned(_) | ToolSettled(_), .. }) => None,
                    Input::Event(event) => limiter.call_watch(&mut *store, turn.limiter, &event.what)?,
                    Input::Named { name, data } => limiter.call_tell(&mut *store, turn.limiter, name, data)?,
                    Input::Usage { .. } => None,
                };
                if let Some(failure) = failure {
                    return Ok(Some((index, failure)));
                }
            }
            Ok(None)
        })?;
        if let Some((index, failure)) = stop {
            inputs.splice(index.., [Happening::Interrupted(Interruption::Failure(failure)).into()]);
        }
        Ok(())
    }

    /// Events go to the machine in batches, and a named event ends a batch so that the order is kept.
    fn advance(&mut self, turn: &Machine, inputs: Vec<Input>, mut filter: Option<Filter>) -> Result<Vec<Action>> {
        self.call(|wit, store| {
            let mut step = |store: &mut _, events: Vec<Event>| {
                let mut events = wit.replies.reader().call_read(&mut *store, turn.reader, &events)?;
                if let Some(filter) = &mut filter {
                    events = filter(events);
                    // The filter's time is not the guest's.
                    start_deadline(store);
                }
                wit.turn.machine().call_step(store, turn.machine, &events)
            };
            let (mut events, mut actions) = (Vec::new(), Vec::new());
            for input in inputs {
                match (input, &wit.named_events) {
                    (Input::Event(event), _) => events.push(event),
                    (Input::Named { name, data }, Some(named)) => {
                        actions.extend(step(store, std::mem::take(&mut events))?);
                        named.call_tell(&mut *store, turn.machine, &name, &data)?;
                    }
                    (Input::Named { .. }, None) | (Input::Usage { .. }, _) => {}
                }
            }
            actions.extend(step(store, events)?);
            Ok(actions)
        })
    }
}

//! The shim as a turn sees it: actions go out with the current step, and inputs are awaited.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use crate::bindings::wit::chat::{Action, Answer, Clock, Input, Notice, Output, Place, Query};
use crate::types::Failure;

#[derive(Clone, Default)]
pub struct Shim(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    unix_micros: u64,
    elapsed_ms: u64,
    left_ms: Option<u64>,
    inputs: VecDeque<Input>,
    answer: Option<Result<Answer, Failure>>,
    actions: Vec<Action>,
    alarms_set: u32,
}

/// Asks a query, and unpacks the case of [`Answer`] that the contract names for it.
macro_rules! ask {
    ($shim:expr, $query:expr => $case:ident) => {
        $shim.ask($query).await.map(|answer| match answer {
            $crate::bindings::wit::chat::Answer::$case(value) => value,
            _ => unreachable!("the shim gave the answer to another query"),
        })
    };
}
pub(super) use ask;

impl Shim {
    pub fn receive(&self, unix_micros: u64, clock: Clock, inputs: Vec<Input>) {
        let state = &mut *self.0.borrow_mut();
        (state.unix_micros, state.elapsed_ms, state.left_ms) = (unix_micros, clock.elapsed_ms, clock.left_ms);
        for input in inputs {
            match input {
                Input::Answer(answer) => state.answer = Some(answer),
                input => state.inputs.push_back(input),
            }
        }
    }

    pub fn take_actions(&self) -> Vec<Action> {
        std::mem::take(&mut self.0.borrow_mut().actions)
    }

    pub fn act(&self, action: Action) {
        let actions = &mut self.0.borrow_mut().actions;
        match (actions.last_mut(), action) {
            // One event for all of a step's text costs the host far less than one for each token.
            (Some(Action::Show(Output::Text(last))), Action::Show(Output::Text(more)))
                if last.message_id == more.message_id =>
            {
                last.text.push_str(&more.text);
            }
            (_, action) => actions.push(action),
        }
    }

    pub fn show(&self, output: Output) {
        self.act(Action::Show(output));
    }

    pub fn notify(&self, notice: Notice) {
        self.show(Output::Notice(notice));
    }

    /// Gives the number that the alarm's input will have.
    pub fn set_alarm(&self, after_ms: u64) -> u32 {
        self.0.borrow_mut().alarms_set += 1;
        let number = self.0.borrow().alarms_set;
        self.act(Action::SetAlarm((number, after_ms)));
        number
    }

    /// Other inputs stay in line meanwhile.
    pub async fn ask(&self, query: Query) -> Result<Answer, Failure> {
        self.act(Action::Query(query));
        poll_fn(|_| self.0.borrow_mut().answer.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    pub async fn rewrite(&self, place: Place, texts: Vec<String>) -> Result<Vec<String>, Failure> {
        if texts.is_empty() { Ok(texts) } else { ask!(self, Query::Rewrite((place, texts)) => Texts) }
    }

    pub async fn next(&self) -> Input {
        poll_fn(|_| self.try_next().map_or(Poll::Pending, Poll::Ready)).await
    }

    pub fn try_next(&self) -> Option<Input> {
        self.0.borrow_mut().inputs.pop_front()
    }

    /// The milliseconds since the attempt began.
    pub fn elapsed_ms(&self) -> u64 {
        self.0.borrow().elapsed_ms
    }

    /// Whether the host's time limit runs out within this many milliseconds.
    pub fn times_out_in(&self, ms: u64) -> bool {
        self.0.borrow().left_ms.is_some_and(|left| left <= ms)
    }

    /// The milliseconds since 1970.
    pub fn timestamp(&self) -> u64 {
        self.0.borrow().unix_micros / 1_000
    }

    /// A number from 0 to 1 that differs between turns that fail together.
    pub fn jitter(&self) -> f64 {
        (self.0.borrow().unix_micros % 257) as f64 / 256.0
    }
}

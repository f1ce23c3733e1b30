//! Runs a turn or a compaction. Each is an `async fn` that reads from top to bottom, and [`Turn::step`] polls it.

mod compact;
mod events;
mod open;
mod recap;
mod retries;
mod shim;
#[cfg(test)]
mod tests;
mod thread;
mod tools;
mod transcript;
mod turn;

use std::cell::RefCell;
use std::pin::Pin;
use std::task::{Context, Waker};

use self::retries::Retries;
use self::shim::Shim;
use self::thread::{Binding, Thread};
use crate::bindings::Stock;
use crate::bindings::wasi::clocks::wall_clock;
pub use crate::bindings::wit::chat::*;

pub struct Turn {
    shim: Shim,
    /// None once it has finished.
    task: RefCell<Option<Pin<Box<dyn Future<Output = ()>>>>>,
}

impl Guest for Stock {
    type Turn = Turn;

    fn forget_turn(binding: String) -> Option<String> {
        let binding: Binding = serde_json::from_str(&binding).ok()?;
        // The chat's next turn undoes a turn that is unsettled.
        binding.rollback.is_some().then(|| Binding { unsettled: true, last_event: None, ..binding }.to_json())
    }
}

impl GuestTurn for Turn {
    fn new(setup: Setup) -> Self {
        let shim = Shim::default();
        Self { task: RefCell::new(Some(Box::pin(run(shim.clone(), setup)))), shim }
    }

    fn step(&self, clock: Clock, inputs: Vec<Input>) -> Vec<Action> {
        let now = wall_clock::now();
        self.step_at(now.seconds * 1_000_000 + u64::from(now.nanoseconds / 1_000), clock, inputs)
    }
}

impl Turn {
    fn step_at(&self, unix_micros: u64, clock: Clock, inputs: Vec<Input>) -> Vec<Action> {
        self.shim.receive(unix_micros, clock, inputs);
        // Only an input can let the task go on, so it needs no waker.
        self.task.borrow_mut().take_if(|task| task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
        self.shim.take_actions()
    }
}

async fn run(shim: Shim, mut setup: Setup) {
    let (prompt, tools) = (setup.prompt.take(), std::mem::take(&mut setup.tools));
    let mut thread = Thread::new(&shim, &setup, tools);
    let outcome = match prompt {
        None => compact::run(&mut thread).await.unwrap_or_else(Ending::Failed).into(),
        Some(mut prompt) => {
            let mut retries = Retries::new(&shim, prompt.max_retries);
            match open::open(&mut thread, &mut prompt, &mut retries).await {
                Ok(opened) => turn::run(&thread, &prompt, opened, retries).await,
                Err(interruption) => Ending::from(interruption).into(),
            }
        }
    };
    shim.act(Action::Finish(outcome));
}

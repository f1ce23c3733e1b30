//! Stops a turn after too many rounds with a tool call that could not run. The runtime would repeat such rounds
//! forever, and the host's own loop detection does not see them.

use crate::chat::events::Call;
use crate::content;
use crate::types::{ErrorCode, Failure};

const MAX_ROUNDS_IN_A_ROW: u32 = 10;
const MAX_ROUNDS_IN_A_TURN: u32 = 40;
const MAX_NAME_CHARS: usize = 200;

#[derive(Default)]
pub struct LoopDetector {
    round: Option<Round>,
    in_a_row: u32,
    in_turn: u32,
}

struct Round {
    names: String,
    not_run: usize,
}

impl LoopDetector {
    pub fn start_round(&mut self, calls: &[Call]) {
        let names: Vec<_> = calls.iter().map(|call| format!("{:?}", call.name)).collect();
        self.round = Some(Round { names: content::clip(&names.join(", "), MAX_NAME_CHARS), not_run: calls.len() });
    }

    pub fn record_call_ran(&mut self) {
        if let Some(round) = &mut self.round {
            round.not_run = round.not_run.saturating_sub(1);
        }
    }

    pub fn end_round(&mut self) -> Option<Failure> {
        let Round { names, not_run } = self.round.take()?;
        if not_run == 0 {
            self.in_a_row = 0;
            return None;
        }
        self.in_a_row += 1;
        self.in_turn += 1;
        (self.in_a_row >= MAX_ROUNDS_IN_A_ROW || self.in_turn >= MAX_ROUNDS_IN_A_TURN).then(|| {
            let message = format!(
                "the model kept making tool calls that cannot run (an unknown tool, broken arguments or a refused \
                 call), and was stopped after {} such rounds; it last called {names}",
                self.in_turn
            );
            Failure::new(ErrorCode::LimitExceeded, message)
        })
    }
}

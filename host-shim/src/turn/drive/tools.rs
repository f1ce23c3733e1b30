//! Carries a tool call past the policies to the host, and its result back.

use std::collections::HashMap;
use std::future::ready;

use serde_json::Value;
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::chat::Chat;
use crate::component::Images;
use crate::host::Caller;
use crate::policy::{Asker, Chain, Checked, Ruling};
use crate::protocol::{Approval, Entry, ToolCall, ToolOutput, Unanswered};
use crate::turn::inbox::CheckAnswer;
use crate::wit::chat::ToolResult;

pub struct ToolCalls {
    caller: Caller,
    pub running: JoinSet<Done>,
    /// What takes this round's place in the transcript if a tool starts and the shim then dies.
    pub after_crash: Option<Vec<Entry>>,
    pub has_run: bool,
    /// The policies know a call by a number, since a model may give every call the same id.
    last_number: u64,
    /// By its id, the number of each of the model's calls that has not returned. The host may check it again.
    numbers: HashMap<String, u64>,
}

/// A tool call that waits for the policies.
pub struct PendingCall {
    pub call: ToolCall,
    pub origin: Origin,
    /// Whether its arguments are no longer those that it came with.
    is_changed: bool,
}

impl PendingCall {
    pub fn new(call: ToolCall, origin: Origin) -> Self {
        Self { call, origin, is_changed: false }
    }
}

pub enum Origin {
    /// The model made the call, and the runtime waits for its result.
    Model { request_id: String },
    /// A tool that dispatches made the call, and the host waits to hear whether it may run.
    Host(CheckAnswer),
}

pub enum Done {
    Returned(Returned),
    Asked(Answered),
    /// The host has its answer about a call of its own.
    Checked,
}

pub struct Returned {
    request_id: String,
    call: ToolCall,
    output: ToolOutput,
}

/// What a person said to the policies that asked.
pub struct Answered {
    pending: PendingCall,
    askers: Vec<Asker>,
    answer: Approval,
}

impl ToolCalls {
    pub fn new(caller: Caller) -> Self {
        Self {
            caller,
            running: JoinSet::new(),
            after_crash: None,
            has_run: false,
            last_number: 0,
            numbers: HashMap::new(),
        }
    }

    pub fn check(&mut self, mut pending: PendingCall, policies: &mut Chain, chat: &mut Chat) {
        let PendingCall { call, origin, is_changed } = &mut pending;
        self.last_number += 1;
        if let Origin::Model { .. } = origin {
            self.numbers.insert(call.call_id.clone(), self.last_number);
        }
        let number = self.numbers.get(&call.call_id).unwrap_or(&self.last_number);
        let Checked { ruling, arguments } = policies.check(&number.to_string(), &call.name, &call.args);
        if let Some(arguments) = arguments {
            (call.args, *is_changed) = (arguments, true);
        }
        let (question, askers) = match ruling {
            Ruling::Allow => return self.settle(pending, Ok(()), policies, chat),
            Ruling::Deny(reason) => return self.settle(pending, Err(reason), policies, chat),
            Ruling::Ask { question, askers } => (question, askers),
        };
        let (host, pause) = (self.caller.host.clone(), self.caller.interrupts.pause());
        let ask = async move {
            let _until_answered = pause;
            let answer = host.approve(pending.call.clone(), question).await;
            Done::Asked(Answered { pending, askers, answer })
        };
        self.running.spawn(ask.in_current_span());
    }

    pub fn on_approval(&mut self, answered: Answered, policies: &mut Chain, chat: &mut Chat) {
        let Answered { pending, askers, answer } = answered;
        policies.record_approval(&askers, &pending.call.name, &answer);
        let denied = |why| Err(format!("This call needs a person's approval, and {why}."));
        let ruling = match (policies.refusal(), answer.unanswered) {
            (Some(refusal), _) => Err(refusal.message.clone()),
            _ if answer.approved => Ok(()),
            (None, None) => denied("it was not given"),
            (None, Some(Unanswered::Expired)) => denied("nobody answered in time"),
            (None, Some(Unanswered::Cancelled)) => denied("nobody could be asked"),
        };
        self.settle(pending, ruling, policies, chat);
    }

    pub fn settle(&mut self, pending: PendingCall, ruling: Result<(), String>, policies: &mut Chain, chat: &mut Chat) {
        let PendingCall { mut call, origin, mut is_changed } = pending;
        let rewrite = |()| policies.rewrite_message(&call.name, &call.args).map_err(|failure| failure.message);
        let ruling = ruling.and_then(rewrite).map(|rewritten| {
            if let Some(args) = rewritten {
                (call.args, is_changed) = (args, true);
            }
        });
        match (origin, ruling) {
            (Origin::Host(answer), ruling) => {
                let _ = answer.send(ruling.map(|()| is_changed.then_some(call.args)));
                self.running.spawn(ready(Done::Checked));
            }
            // A denial counts as a call that could not run, because the host's own detection of loops never sees it.
            (Origin::Model { request_id }, Err(reason)) => {
                let output = ToolOutput { invalid_arguments: Some(true), ..ToolOutput::error(&reason) };
                self.running.spawn(ready(Done::Returned(Returned { request_id, call, output })));
            }
            (Origin::Model { .. }, Ok(())) if self.caller.interrupts.is_interrupted() => {}
            (Origin::Model { request_id }, Ok(())) => {
                if let Some(entries) = self.after_crash.take() {
                    chat.mirror.add_provisional(entries);
                }
                self.has_run = true;
                let host = self.caller.host.clone();
                self.running.spawn(async move {
                    let output = host.call_tool(call.clone()).await;
                    Done::Returned(Returned { request_id, call, output })
                });
            }
        }
    }

    pub fn for_guest(&mut self, returned: Returned, policies: &mut Chain, images: &mut Images) -> ToolResult {
        let Returned { request_id, call, output } = returned;
        self.numbers.remove(&call.call_id);
        let rewritten = policies.reads_text().then(|| {
            let mut content = output.content.clone();
            match policies.rewrite_result(&call, &mut content) {
                Ok(changed) => changed.then_some(content),
                // The turn is about to end, and even so the text goes no further than the transcript.
                Err(_) => Some(Value::Null),
            }
        });
        let (content, original) = match rewritten.flatten() {
            Some(rewritten) => (rewritten, Some(images.hide(output.content))),
            None => (output.content, None),
        };
        ToolResult {
            request_id,
            call_id: call.call_id,
            content: images.hide(content),
            original,
            details: output.details.map(|details| details.to_string()),
            failed: output.is_error == Some(true),
            ran: output.invalid_arguments != Some(true),
            terminate: output.terminate == Some(true),
        }
    }
}

//! Carries a tool call to the host, and its result back to the runtime.

use std::future::ready;

use serde_json::Value;
use serde_json::value::RawValue;

use super::policies::{Origin, PendingCall};
use super::{Driver, HostAnswer, raw_json};
use crate::component::Machine;
use crate::failure::{Result, violation};
use crate::policy::Place;
use crate::protocol::{Entry, Mirror, ToolOutput};
use crate::runtime;
use crate::turn::Turn;
use crate::turn::spec::check_offered;
use crate::wit::limits::Fitted;
use crate::wit::results::{Output, Shown};
use crate::wit::transcript;
use crate::wit::turn::{Call, Happening, ToolRequest, ToolResult};

impl Driver<'_, '_> {
    pub(super) async fn call_tool(&mut self, ToolRequest { request_id, call }: ToolRequest) -> Result<()> {
        let Call { id, name, arguments } = call;
        let tool = check_offered(self.turn.spec.options, &name)?;
        if !self.events.tool_requests.remove(&request_id) {
            return Err(violation(format_args!("would run {name:?} without the model having asked")));
        }
        // The binding must say that the turn has effects before the first one happens, in case the shim then crashes.
        if let Some(writer) = &mut self.turn.chat.binding_writer {
            writer.flush().await;
        }
        let call = PendingCall { id, name, args: raw_json(arguments)?, origin: Origin::Model { request_id } };
        if tool.dispatches() && self.turn.policies.refusal().is_none() {
            self.settle_call(call, Ok(()))
        } else {
            self.check_call(call)
        }
    }

    pub(super) fn run_tool(
        &mut self,
        request_id: String,
        call_id: String,
        name: String,
        args: Box<RawValue>,
    ) -> Result<()> {
        if self.turn.caller.interrupts.is_interrupted() {
            return Ok(());
        }
        self.record_round()?;
        self.turn.report.called_a_tool = true;
        let host = self.turn.caller.host.clone();
        self.host_calls.spawn(async move {
            let output = host.call_tool(call_id.clone(), name, args).await;
            HostAnswer::Tool { request_id, call_id, output }
        });
        Ok(())
    }

    /// The denial takes the path of any result. It counts as a call that could not run, because the host's own detection
    /// of loops never sees it.
    pub(super) fn deny_tool(&mut self, request_id: String, call_id: String, reason: &str) {
        let output = ToolOutput { invalid_arguments: Some(true), ..ToolOutput::error(reason) };
        self.host_calls.spawn(ready(HostAnswer::Tool { request_id, call_id, output }));
    }

    /// A round of tools reaches the transcript only when it ends. These entries take its place if the shim dies first.
    fn record_round(&mut self) -> Result<()> {
        let Turn { input, admission, spec, chat, .. } = &mut *self.turn;
        if let Some(reply) = self.reply.take().filter(|_| input.mirror() != Mirror::None) {
            let entries = admission.guest.interrupted_round(&spec.options.session_id, &input.run_id, &reply)?;
            let entry = |transcript::Entry { key, message }| Ok(Entry { key, message: raw_json(message)? });
            chat.append_provisionally(entries.into_iter().map(entry).collect::<Result<_>>()?);
        }
        Ok(())
    }

    pub(super) fn return_result(
        &mut self,
        machine: &Machine,
        request_id: &str,
        call_id: String,
        ToolOutput { content, is_error, details, terminate, invalid_arguments }: ToolOutput,
    ) -> Result<()> {
        let Turn { admission, policies, .. } = &mut *self.turn;
        let (failed, details) = (is_error == Some(true), details.map(|details| details.to_string()));
        let rewritten = policies.reads_text().then(|| {
            let mut content = content.clone();
            match policies.rewrite_content(Place::ToolResult, &mut content) {
                Ok(changed) => changed.then_some(content),
                // The turn is about to end, and even so the text goes no further than the transcript.
                Err(_) => Some(Value::Null),
            }
        });
        let mut returned = ToolResult { call_id, content: self.images.hide(content), details, failed };
        // The transcript keeps the tool's own words.
        let mut original = None;
        if let Some(content) = rewritten.flatten() {
            original = Some(admission.guest.fit_for_transcript(&admission.model, &returned)?);
            returned.content = self.images.hide(content);
        }
        let Fitted { for_model, for_transcript } =
            admission.guest.fit_result(machine, &returned, invalid_arguments == Some(true))?;
        self.events.tail.record_tool_result();
        self.events.push(Happening::ToolReturned(original.unwrap_or(for_transcript)));
        // The result would start another model call.
        if policies.refusal().is_some() {
            self.end_if_refused();
            return Ok(());
        }

        let output = Output { content: for_model, failed, terminate: terminate == Some(true) };
        let Shown { status, text, images } = admission.guest.show_result(&output, admission.accepts_images)?;
        let images = serde_json::from_str(&self.images.restore(images))
            .map_err(|_| violation("gave a result's images in another form than a list"))?;

        self.call_runtime(
            "session.tools.handlePendingToolCall",
            runtime::tool_result(request_id, status, &text, images),
        );
        Ok(())
    }
}

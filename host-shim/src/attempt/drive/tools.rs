//! Carries a tool call to the host, and its result back.

use super::{Drive, HostAnswer, raw};
use crate::attempt::mirror::Entry;
use crate::attempt::registry::Interrupts;
use crate::component::Turn;
use crate::failure::{Result, violation};
use crate::protocol::{self, ToolOutput};
use crate::runtime;
use crate::wit::limits::Fitted;
use crate::wit::transcript;
use crate::wit::turn::{Happening, ToolRequest, ToolResult};

impl Drive<'_, '_, '_> {
    pub(super) async fn call_tool(
        &mut self,
        ToolRequest { request_id, call }: ToolRequest,
        interrupts: &Interrupts,
    ) -> Result<()> {
        self.blueprint.params.check_offered(&call.name)?;
        if !self.line.tool_requests.remove(&request_id) {
            return Err(violation(format_args!("would run {:?} without the model having asked", call.name)));
        }
        // The binding must say that the turn has effects before it has any.
        if let Some(keeper) = &mut self.keeper {
            keeper.flush().await;
        }
        if interrupts.have_arrived() {
            return Ok(());
        }
        self.record_round()?;
        self.report.called_a_tool = true;
        let (host, args) = (self.host.clone(), raw(call.arguments)?);
        self.pending.host_calls.spawn(async move {
            let output = host.call_tool(&call.id, &call.name, &args).await;
            HostAnswer::Tool { request_id, call_id: call.id, output }
        });
        Ok(())
    }

    /// A round reaches the transcript only when it ends. This stands for it if the shim does not live that long.
    fn record_round(&mut self) -> Result<()> {
        let params = self.blueprint.params;
        if let Some(reply) = self.pending.reply.take().filter(|_| params.mirror != Some(protocol::Mirror::None)) {
            let entries = self.admitted.guest.interrupted_round(&params.session_id, &params.run_id, &reply)?;
            let entry = |transcript::Entry { key, message }| Ok(Entry { key, message: raw(message)? });
            self.mirror.add_provisional(entries.into_iter().map(entry).collect::<Result<_>>()?);
        }
        Ok(())
    }

    pub(super) fn take_result(
        &mut self,
        turn: &Turn,
        request_id: &str,
        call_id: String,
        mut output: ToolOutput,
    ) -> Result<()> {
        let returned = ToolResult {
            call_id,
            content: self.pending.images.hide(output.content.take()),
            details: output.details.take().map(|details| details.to_string()),
            failed: output.is_error == Some(true),
        };
        let Fitted { for_model, for_transcript } =
            self.admitted.guest.fit_result(turn, &returned, output.invalid_arguments == Some(true))?;
        // Content that is nested too deep to parse stays text.
        let for_model = self.pending.images.restore(for_model);
        output.content = serde_json::from_str(&for_model).unwrap_or_else(|_| for_model.into());
        let result = runtime::tool_output(request_id, &output, self.admitted.sees_images);
        self.tell("session.tools.handlePendingToolCall", result);
        self.line.tail.note_result();
        self.line.push(Happening::ToolReturned(for_transcript));
        Ok(())
    }
}

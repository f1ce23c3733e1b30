// A new runtime may bring an event that matters. Every type in its schema must be read, or ignored for a reason.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { root, schemasDir } from "../support/shim.mjs";

const READ = `
  user.message assistant.message assistant.message_delta assistant.reasoning_delta assistant.usage
  model.call_start model.call_finished model.call_failure external_tool.requested tool.execution_complete
  permission.requested session.compaction_start session.compaction_complete session.error session.idle
  session.warning session.truncation session.usage_info assistant.idle assistant.tool_call_delta`;

const IGNORED = {
  "it only shows progress, and a later event has the whole": `
    assistant.turn_start assistant.turn_end assistant.turn_retry assistant.intent assistant.reasoning
    assistant.message_start assistant.streaming_delta tool.execution_start
    tool.execution_progress tool.execution_partial_result session.usage_checkpoint`,
  "it echoes what the shim asked for or answered": `
    session.start session.resume session.shutdown session.model_change session.tools_updated session.snapshot_rewind
    session.binary_asset system.message pending_messages.modified abort agent.interrupted external_tool.completed
    permission.completed user_input.completed capabilities.changed`,
  "the same thing comes as a request, which the shim answers": `user_input.requested hook.start hook.progress hook.end`,
  "assistant.usage names the model that answered": `
    session.auto_mode_resolved session.auto_tier_recommendation session.auto_tier_switch_failed session.model_deselected`,
  "it is for a terminal's display, or for diagnostics": `
    session.info session.title_changed session.context_changed session.completion_receipt prompt_cache_break
    session.custom_notification`,
  "managed settings act on the runtime's own tools and permission modes, which are off": `
    session.managed_settings_resolved session.managed_settings_enforced`,
  "the runtime's own tools are off": `
    tool.user_requested tool_search.activated assistant.server_tool_progress sandbox.decision system.notification
    session.indexed_search session.plan_changed session.todos_changed session.memory_changed session.task_complete
    session.workspace_file_changed session.background_tasks_changed session.schedule_created session.schedule_cancelled
    session.schedule_rearmed workflow.run_started workflow.run_updated workflow.run_settled`,
  "skills, sub-agents and extensions are off": `
    session.skills_loaded skill.invoked skill.invoked_ref skill.context_delivered skill.context_delivered_ref
    session.custom_agents_updated subagent.started subagent.configured subagent.completed subagent.failed
    subagent.selected subagent.deselected session.extensions_loaded session.extensions.attachments_pushed
    session.canvas.opened session.canvas.closed session.canvas.recorded session.canvas.removed
    session.canvas.unavailable session.canvas.registry_changed`,
  "the runtime has no MCP server": `
    session.mcp_servers_loaded session.mcp_server_status_changed session.mcp_server_removed
    session.mcp_server_needs_reconnect mcp.tools.list_changed mcp.resources.list_changed mcp.prompts.list_changed
    mcp.oauth_required mcp.oauth_completed mcp.headers_refresh_required mcp.headers_refresh_completed
    mcp_app.tool_call_complete sampling.requested sampling.completed elicitation.requested elicitation.completed`,
  "the shim sets no mode, limit, command or remote control": `
    session.mode_changed session.mode_notice_delivered session.permissions_changed session.permission_recovery
    session.autopilot_objective_changed session.session_limits_changed session_limits_exhausted.requested
    session_limits_exhausted.completed exit_plan_mode.requested exit_plan_mode.completed auto_mode_switch.requested
    auto_mode_switch.completed command.queued command.execute command.completed commands.changed ui.ephemeral_query
    session.remote_steerable_changed session.handoff session.context_cleared`,
  "experimental mode is off": `
    session.fusion_route_started session.fusion_route_failed session.fusion_resolved session.fusion_handoff
    session.fusion_commit_started session.fusion_completed session.fusion_change_checkpoint
    assistant.fusion_phase_started assistant.fusion_phase_activity assistant.fusion_phase_completed
    assistant.fusion_phase_failed`,
  "the schema says that it is only decoded from old threads": `
    permission.carriedForward permission.messageAuthorization permission.messageAuthorizationRead
    permission.messageAuthorizationDegraded permission.assentDetected permission.contextualAuthorization`,
};

const names = (...lists) => lists.flatMap((list) => list.trim().split(/\s+/)).sort();

const { definitions } = JSON.parse(fs.readFileSync(path.join(schemasDir, "session-events.schema.json"), "utf8"));
const resolved = (schema) => definitions[schema.$ref?.split("/").at(-1)] ?? schema;
const types = definitions.SessionEvent.anyOf.map((event) => resolved(event).properties.type.const).sort();

test("every event type of the runtime is listed once, as read or as ignored", () => {
  assert.deepEqual(names(READ, ...Object.values(IGNORED)), types);
});

test("the types listed as read are those that the guest reads or the shim bills", () => {
  const files = [
    "guest/src/chat/events.rs",
    "host-shim/src/runtime/turn_events.rs",
    "host-shim/src/runtime/spending.rs",
  ];
  const readers = files.map((file) => fs.readFileSync(path.join(root, file), "utf8")).join();
  assert.deepEqual(
    types.filter((type) => readers.includes(`"${type}" =>`)),
    names(READ),
  );
});

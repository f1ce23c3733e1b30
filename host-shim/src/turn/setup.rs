//! What the guest is told at the start of an attempt.

use super::admit::{Admission, model_options};
use crate::chat::{Past, for_guest};
use crate::component::Images;
use crate::config::Config;
use crate::environment::absolute;
use crate::policy::Chain;
use crate::protocol::{self, ThreadOptions, TurnInput};
use crate::wit::chat::{History, Projection, Prompt, Setup, Stored, TextPolicies, Tool};

pub fn new(admission: &Admission, options: &ThreadOptions, policies: &Chain, stored: Stored) -> Setup {
    let config = &admission.services.config;
    let tool = |tool: &protocol::Tool| Tool {
        name: tool.name.clone(),
        description: tool.description.clone().unwrap_or_default(),
        parameters: tool.parameters.as_ref().map(|schema| schema.get().to_owned()),
        sequential: tool.sequential == Some(true),
    };
    Setup {
        session_id: options.session_id.clone(),
        model: admission.model.clone(),
        options: model_options(&admission.route.choice.model, options),
        admitted: admission.admitted.clone(),
        workspace: absolute(&options.workspace_dir).to_string_lossy().into_owned(),
        stored,
        tools: options.tools.iter().flatten().map(tool).collect(),
        can_ask: options.ask_user != Some(false),
        system_prompt_bytes: options.system_prompt.as_ref().map_or(0, String::len) as u64,
        text_policies: match policies.text_digest() {
            Some(digest) => TextPolicies::Enforced(digest),
            None if policies.reads_text() => TextPolicies::Monitored,
            None => TextPolicies::Absent,
        },
        auto_compaction: options.compaction(config).enabled,
        telemetry: options.enable_session_telemetry.or(config.enable_session_telemetry),
        compaction_timeout_ms: config.compaction_timeout_ms(),
        prompt: None,
    }
}

/// `text` is the prompt as the policies left it. The history and the projection are moved out, since they can be large.
pub fn prompt(config: &Config, turn: &mut TurnInput, text: &str, past: &mut Past, images: &mut Images) -> Prompt {
    let permissions = turn.permission_policy.as_ref().or(config.permission_policy.as_ref());
    let projection =
        |protocol::Projection { id, continues, messages }| Projection { id, continues, messages: for_guest(messages) };
    Prompt {
        run_id: turn.run_id.clone(),
        content: images.user_content(turn.transcript_prompt(), turn.images()),
        bytes: text.len() as u64,
        standing_context: turn.standing_context.clone(),
        history: match turn.history.take().map(for_guest).or(past.messages.take()) {
            Some(messages) => History::Given(messages),
            None => turn.history_cursor.clone().map_or(History::Absent, History::Cursor),
        },
        unsent: std::mem::take(&mut past.backlog.unsent),
        gaps: std::mem::take(&mut past.backlog.gaps),
        projection: turn.projection.take().map(projection),
        recap_share: turn.recap_share.map(|share| share.0),
        mirror: turn.mirror().into(),
        permissions: permissions.map(|permissions| permissions.rules()).unwrap_or_default(),
        max_retries: turn.max_retries,
        silent_replies: turn.silent_replies.clone().unwrap_or_default(),
        forget_if_silent: turn.forget_if_silent == Some(true),
    }
}

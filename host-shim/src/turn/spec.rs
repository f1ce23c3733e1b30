//! How the host and the guest want a thread set up.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use serde_json::value::RawValue;

use super::admit::{Admission, model_options};
use crate::chat::Keys;
use crate::config::InfiniteSessions;
use crate::environment::absolute;
use crate::failure::{ErrorCode, Result, violation};
use crate::protocol::{self, ThreadOptions};
use crate::proxy::{OpenRoute, Upstream};
use crate::runtime::{Credential, Provider, Session};
use crate::secrets::sha256_hex;
use crate::store::Binding;
use crate::wit::threads::{Memory, Settings, Wishes};
use crate::wit::tools::{self, Offer};
use crate::wit::types::Model;
use crate::wit::types::ModelOptions;

const MAX_TOOLS: usize = 512;
/// The share of the prompt limit at which the runtime by default compacts a thread.
const TAKE_OVER_SHARE: f64 = 0.8;

pub struct SessionSpec<'a> {
    pub options: &'a ThreadOptions,
    pub model_options: ModelOptions,
    /// The tools as the guest declared them.
    pub offer: Offer,
    pub keys: Keys,
    /// None on a subscription.
    pub upstream: Option<Arc<Upstream>>,
    workspace: PathBuf,
}

impl<'a> SessionSpec<'a> {
    /// `text_rules` ties the thread to the policies that rewrite what goes into it.
    pub async fn new(
        admission: &mut Admission<'_>,
        options: &'a ThreadOptions,
        text_rules: Option<String>,
    ) -> Result<Self> {
        let tools = for_guest(options.tools.as_deref().unwrap_or_default())?;
        let can_ask = options.ask_user != Some(false);
        let workspace = absolute(&options.workspace_dir);
        let keys = keys(admission, &workspace.to_string_lossy(), &text_rules.unwrap_or_default())?;
        let Admission { guest, model, route, .. } = admission;
        let mut offer = guest.declare_tools(model, &tools, can_ask)?;
        offer.ask_user &= can_ask;
        for declared in &offer.declarations {
            check_offered(options, &declared.handle.host_name)?;
        }
        let model_options = model_options(&route.choice.model, options);
        let names = offer.declarations.iter().map(|tool| tool.handle.wire_name.clone()).collect();
        let upstream = admission.upstream(&model_options, names).await?;
        Ok(Self { options, model_options, offer, keys, upstream, workspace })
    }

    /// Whether this model can go on with a thread that another model of the same account has used. If the thread would
    /// have to be shortened for that, or holds what was refused, a fresh one loses less.
    pub async fn can_take_over(&self, admission: &mut Admission<'_>, binding: &Binding) -> Result<bool> {
        let holds_refused = binding.refusals.held || binding.refusals.fresh_thread.is_some();
        if holds_refused || binding.account_key.as_ref() != Some(&self.keys.account) {
            return Ok(false);
        }
        let catalog = match admission.byok {
            Some(_) => None,
            None => {
                let runtime = admission.lease().await?;
                admission.catalog(&runtime).await?
            }
        };
        let room = f64::from(admission.prompt_limit(catalog.as_deref())) * TAKE_OVER_SHARE;
        Ok(binding.tokens.is_none_or(|tokens| tokens as f64 <= room))
    }

    /// Asks the guest for the runtime's settings in this turn.
    pub fn settings(&self, admission: &mut Admission<'_>, memory: &Memory) -> Result<Settings> {
        let wishes = Wishes {
            reasoning_effort: self.options.reasoning_effort.clone(),
            think_level: self.options.think_level.clone(),
            auto_compaction: self.compaction(admission).enabled,
            telemetry: self.options.enable_session_telemetry.or(admission.services.config.enable_session_telemetry),
        };
        admission.guest.configure_thread(&admission.model, &wishes, memory)
    }

    /// What the runtime is sent to create or resume the thread.
    pub(super) fn session<'s>(
        &'s self,
        admission: &'s Admission<'_>,
        settings: &'s Settings,
        route: Option<&'s OpenRoute>,
    ) -> Result<Session<'s>> {
        let declare = |tool: &'s tools::Declaration| {
            let schema: &RawValue =
                serde_json::from_str(&tool.parameters).map_err(|_| violation("declared a schema that is not JSON"))?;
            Ok((tool.handle.wire_name.as_str(), tool.description.as_str(), schema))
        };
        let provider = admission.byok.as_ref().zip(route).map(|(byok, route)| Provider {
            route,
            dialect: byok.route.dialect,
            prompt_limit: byok.route.prompt_limit,
            output_limit: byok.route.output_limit.as_ref().map(|limit| limit.tokens),
            vision: admission.accepts_images,
        });
        Ok(Session {
            model: &admission.model.id,
            workspace: Some(&self.workspace),
            system_prompt: self.options.system_prompt.as_deref(),
            tools: self.offer.declarations.iter().map(declare).collect::<Result<_>>()?,
            ask_user: self.offer.ask_user,
            hooks: self.options.hooks_config.as_ref().is_some_and(|names| !names.is_empty()),
            reasoning_effort: settings.reasoning_effort.as_deref(),
            context_tier: provider.is_none().then(|| admission.services.config.context_tier()),
            compaction: if settings.auto_compaction {
                InfiniteSessions { enabled: Some(true), ..self.compaction(admission) }
            } else {
                InfiniteSessions::OFF
            },
            telemetry: settings.telemetry,
            token: if let Credential::Token(token) = &admission.credential { Some(token) } else { None },
            provider,
        })
    }

    fn compaction(&self, admission: &Admission<'_>) -> InfiniteSessions {
        self.options.infinite_session_config.or(admission.services.config.infinite_session_config).unwrap_or_default()
    }
}

fn keys(admission: &mut Admission<'_>, workspace: &str, text_rules: &str) -> Result<Keys> {
    let Admission { guest, model, account, byok, accepts_images, .. } = admission;
    let any_model = guest.thread_key(&Model { id: String::new(), ..model.clone() }, account, workspace)?;
    // A thread may hold images, and reasoning in a form that only its own dialect takes back.
    let dialect = byok.as_ref().map(|byok| byok.route.dialect as u8);
    Ok(Keys {
        model: guest.thread_key(model, account, workspace)? + text_rules,
        account: sha256_hex(json!([any_model, text_rules, dialect, accepts_images]).to_string()),
    })
}

/// Whatever a component answers, only the host's own tools can be declared or run.
pub(super) fn check_offered<'o>(options: &'o ThreadOptions, name: &str) -> Result<&'o protocol::Tool> {
    let offered = options.tools.iter().flatten().find(|tool| tool.name == name);
    offered.ok_or_else(|| violation(format_args!("named {name:?}, a tool that the host did not offer")))
}

fn for_guest(offered: &[protocol::Tool]) -> Result<Vec<tools::Tool>> {
    let count = offered.len();
    if count > MAX_TOOLS {
        return Err(ErrorCode::LimitExceeded.because(format_args!(
            "{count} tools are over the limit of {MAX_TOOLS}; turn on tool search or deny some"
        )));
    }
    let convert = |tool: &protocol::Tool| tools::Tool {
        name: tool.name.clone(),
        description: tool.description.clone().unwrap_or_default(),
        parameters: tool.parameters.as_ref().map(|schema| schema.get().to_owned()),
        sequential: tool.sequential == Some(true),
    };
    Ok(offered.iter().map(convert).collect())
}

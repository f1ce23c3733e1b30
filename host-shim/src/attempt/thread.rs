//! Gets a thread ready in a runtime: new, resumed, or simply still attached.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::value::RawValue;
use uuid::Uuid;

use super::admission::Admitted;
use crate::config::InfiniteSessions;
use crate::environment::optional_path;
use crate::failure::{ErrorCode, Result, violation};
use crate::protocol::{Attempt, How};
use crate::proxy::{Backend, OpenRoute, Upstream};
use crate::runtime::{Attachment, Credential, Lease, Provider, RuntimeError, Session};
use crate::store::{Binding, ChatLock};
use crate::wit::threads::{Memory, Settings, Wishes};
use crate::wit::tools::{self, Offer};

const MAX_TOOLS: usize = 512;

/// How the host and the guest want the thread set up.
pub struct Blueprint<'a> {
    pub params: &'a Attempt,
    pub offer: Offer,
    pub key: String,
    pub upstream: Option<Arc<Upstream>>,
    workspace: PathBuf,
}

/// A thread in use. The fields are dropped in this order: the route shuts before the process is let go.
pub struct Thread {
    pub attachment: Attachment,
    route: Option<OpenRoute>,
    pub lease: Lease,
}

/// How a thread stands to its binding.
#[derive(PartialEq)]
pub enum Reconciled {
    Agrees,
    /// It agrees, now that a turn has been cut which the binding did not know of.
    WasAhead,
    /// It lacks messages that the binding counts on.
    Behind,
}

impl<'a> Blueprint<'a> {
    pub async fn new(admitted: &mut Admitted<'_>, params: &'a Attempt) -> Result<Self> {
        let Admitted { guest, model, account, .. } = admitted;
        let offered = params.tools.as_deref().unwrap_or_default();
        if offered.len() > MAX_TOOLS {
            let why =
                format!("{} tools are over the limit of {MAX_TOOLS}; turn on tool search or deny some", offered.len());
            return Err(ErrorCode::LimitExceeded.because(why));
        }
        let tools: Vec<_> = offered
            .iter()
            .map(|tool| tools::Tool {
                name: tool.name.clone(),
                description: tool.description.clone().unwrap_or_default(),
                parameters: tool.parameters.as_ref().map(|schema| schema.get().to_owned()),
                sequential: tool.sequential == Some(true),
            })
            .collect();
        let can_ask = params.ask_user != Some(false);
        let workspace = optional_path(&params.workspace_dir).unwrap_or_default();
        let key = guest.thread_key(model, account, &workspace.to_string_lossy())?;
        let mut offer = guest.declare_tools(model, &tools, can_ask)?;
        offer.ask_user &= can_ask;
        for declared in &offer.declarations {
            params.check_offered(&declared.handle.host_name)?;
        }
        let names = offer.declarations.iter().map(|tool| tool.handle.wire_name.clone()).collect();
        Ok(Self { params, offer, key, upstream: admitted.upstream(names).await?, workspace })
    }

    pub fn settings(&self, admitted: &mut Admitted<'_>, memory: &Memory) -> Result<Settings> {
        let wishes = Wishes {
            reasoning_effort: self.params.reasoning_effort.clone(),
            think_level: self.params.think_level.clone(),
            auto_compaction: self.compaction(admitted).enabled,
            telemetry: self.params.enable_session_telemetry.or(admitted.harness.config.enable_session_telemetry),
        };
        admitted.guest.configure_thread(&admitted.model, &wishes, memory)
    }

    fn compaction(&self, admitted: &Admitted<'_>) -> InfiniteSessions {
        self.params.infinite_session_config.or(admitted.harness.config.infinite_session_config).unwrap_or_default()
    }

    fn session<'s>(
        &'s self,
        admitted: &'s Admitted<'_>,
        settings: &'s Settings,
        route: Option<&'s OpenRoute>,
    ) -> Result<Session<'s>> {
        let declare = |tool: &'s tools::Declaration| {
            let schema: &RawValue =
                serde_json::from_str(&tool.parameters).map_err(|_| violation("declared a schema that is not JSON"))?;
            Ok((tool.handle.wire_name.as_str(), tool.description.as_str(), schema))
        };
        let provider = admitted.byok.as_ref().zip(route).map(|(byok, route)| Provider {
            route,
            dialect: byok.route.dialect,
            prompt_limit: byok.route.prompt_limit,
            output_limit: byok.route.output_limit.as_ref().map(|limit| limit.tokens),
            vision: admitted.sees_images,
        });
        Ok(Session {
            model: &admitted.model.id,
            workspace: Some(&self.workspace),
            system_prompt: self.params.system_prompt.as_deref(),
            tools: self.offer.declarations.iter().map(declare).collect::<Result<_>>()?,
            ask_user: self.offer.ask_user,
            hooks: self.params.hooks_config.as_ref().is_some_and(|names| !names.is_empty()),
            reasoning_effort: settings.reasoning_effort.as_deref(),
            compaction: if settings.auto_compaction {
                InfiniteSessions { enabled: Some(true), ..self.compaction(admitted) }
            } else {
                InfiniteSessions::OFF
            },
            telemetry: settings.telemetry,
            token: if let Credential::Token(token) = &admitted.credential { Some(token) } else { None },
            provider,
        })
    }
}

impl Attempt {
    /// A floor: only the host's own tools can be declared or run.
    pub(super) fn check_offered(&self, name: &str) -> Result<()> {
        let offered = self.tools.iter().flatten().any(|tool| tool.name == name);
        offered
            .then_some(())
            .ok_or_else(|| violation(format_args!("named {name:?}, a tool that the host did not offer")))
    }
}

impl Thread {
    /// Reserves the thread in a live runtime. Nothing is asked of the runtime about it yet.
    pub async fn take(
        admitted: &mut Admitted<'_>,
        blueprint: &Blueprint<'_>,
        id: Uuid,
        chat: Option<&ChatLock>,
    ) -> Result<Self> {
        let lease = admitted.lease().await?;
        let mut attachment = lease.lock_thread(id).await;
        if chat.map(|chat| chat.record_holder(lease.id, id)).transpose()? == Some(false) {
            attachment.doubt();
        }
        let route = match &blueprint.upstream {
            Some(upstream) => Some(admitted.harness.proxy().await?.open(id, Backend::Provider(upstream.clone()))),
            None => None,
        };
        Ok(Self { attachment, route, lease })
    }

    pub async fn create(
        &mut self,
        admitted: &mut Admitted<'_>,
        blueprint: &Blueprint<'_>,
        settings: &Settings,
    ) -> Result<How> {
        let created = self.attachment.create(&blueprint.session(admitted, settings, self.route.as_ref())?).await;
        created.map_err(|error| admitted.explain(error))
    }

    pub async fn resume(
        &mut self,
        admitted: &mut Admitted<'_>,
        blueprint: &Blueprint<'_>,
        settings: &Settings,
    ) -> Result<How> {
        let resumed = self.attachment.resume(&blueprint.session(admitted, settings, self.route.as_ref())?).await;
        resumed.map_err(|error| admitted.explain(error))
    }

    /// Cuts a turn that failed before it had any effect, and checks a thread that was loaded from disk.
    pub async fn reconcile(&mut self, binding: &Binding) -> Result<Reconciled, RuntimeError> {
        let attachment = &self.attachment;
        let reconcile = async {
            if let Some(event) = &binding.cut_from {
                attachment.cut_from(event).await?;
            }
            if attachment.is_reconciled() {
                return Ok(Reconciled::Agrees);
            }
            // A crash can come between the thread taking a prompt and the binding learning of it.
            let unknown = attachment.user_message_after(&binding.last_kept).await?;
            if let Some(event) = &unknown {
                attachment.cut_from(event).await?;
            }
            Ok(match &binding.last_event {
                Some(event) if !attachment.ends_with(event).await? => Reconciled::Behind,
                _ if unknown.is_some() => Reconciled::WasAhead,
                _ => Reconciled::Agrees,
            })
        };
        let reconciled = reconcile.await.inspect_err(|_| self.attachment.doubt())?;
        // An unsettled turn names no last event, so the thread is checked again once that turn is undone.
        self.attachment.set_reconciled(reconciled != Reconciled::Behind && !binding.unsettled);
        Ok(reconciled)
    }
}

//! An attempt's thread, with the runtime and the proxy route that it needs.

use std::sync::Arc;

use serde_json::value::RawValue;

use crate::chat::Chat;
use crate::config::InfiniteSessions;
use crate::environment::absolute;
use crate::failure::{Result, violation};
use crate::host::Host;
use crate::protocol::{self, ThreadOptions, ThreadOrigin};
use crate::proxy::{Backend, OpenRoute, Upstream};
use crate::runtime::{Attachment, Catalog, Credential, Lease, Process, Provider, Session};
use crate::turn::admit::{Admission, model_options};
use crate::wit::chat::{AttachMode, Declaration, Offer, ThreadSettings, ThreadState};

/// The fields are dropped in this order, so the route closes before the runtime goes back to the pool.
pub struct Thread<'a> {
    pub options: &'a ThreadOptions,
    attached: Option<(Attachment, ThreadOrigin)>,
    /// Those that it was last attached with.
    settings: Option<ThreadSettings>,
    route: Option<OpenRoute>,
    connected: Option<(Lease, Offer)>,
    /// None on a subscription.
    pub upstream: Option<Arc<Upstream>>,
}

impl<'a> Thread<'a> {
    pub fn new(options: &'a ThreadOptions) -> Self {
        Self { options, attached: None, settings: None, route: None, connected: None, upstream: None }
    }

    /// Whatever a component answers, only the host's own tools can be declared or run.
    pub fn offered(&self, name: &str) -> Result<&'a protocol::Tool> {
        let offered = self.options.tools.iter().flatten().find(|tool| tool.name == name);
        offered.ok_or_else(|| violation(format_args!("named {name:?}, a tool that the host did not offer")))
    }

    pub fn attachment(&mut self) -> Result<&mut Attachment> {
        let attachment = self.attached.as_mut().map(|(attachment, _)| attachment);
        attachment.ok_or_else(|| violation("used a thread before it had attached one"))
    }

    pub fn describe(&self, reason: Option<String>) -> Option<protocol::Thread> {
        self.attached.as_ref().map(|&(ref attachment, how)| protocol::Thread { id: attachment.id, how, reason })
    }

    /// Gives a subscription's models, unless the runtime could not list them.
    pub async fn connect(
        &mut self,
        admission: &mut Admission<'_>,
        host: &Host,
        offer: Offer,
    ) -> Result<Option<Arc<Catalog>>> {
        self.release(false);
        offer.declarations.iter().try_for_each(|tool| self.offered(&tool.host_name).map(drop))?;
        if self.upstream.is_none() {
            let names = offer.declarations.iter().map(|tool| tool.wire_name.clone()).collect();
            self.upstream =
                admission.upstream(&model_options(&admission.route.choice.model, self.options), names).await?;
        }
        admission.services.download_missing_runtime(host).await?;
        let lease = admission.lease().await?;
        let catalog = admission.catalog(&lease).await?;
        self.connected = Some((lease, offer));
        Ok(catalog)
    }

    /// The component can have only the chat's bound thread or a fresh one.
    pub async fn attach(
        &mut self,
        admission: &mut Admission<'_>,
        chat: &mut Chat,
        settings: &ThreadSettings,
    ) -> Result<ThreadState> {
        (self.attached, self.route) = (None, None);
        let (lease, offer) =
            self.connected.as_ref().ok_or_else(|| violation("attached a thread before it had connected"))?;
        let id = match settings.mode {
            AttachMode::Create => chat.make_thread(),
            _ => chat.bound_thread().ok_or_else(|| violation("chose to continue a thread that does not exist"))?,
        };
        let mut attachment = lease.lock_thread(id).await;
        let ran_elsewhere = chat.lock().map(|chat| chat.record_holder(lease.id, id)).transpose()? == Some(false);
        if ran_elsewhere {
            attachment.set_dirty();
        }
        if let Some(upstream) = &self.upstream {
            self.route = Some(admission.services.proxy().await?.open(id, Backend::Provider(upstream.clone())));
        }
        let was_dirty = attachment.state() == ThreadState::Dirty;
        let session = session(admission, self.options, offer, settings, self.route.as_ref())?;
        let origin = match settings.mode {
            AttachMode::Create => attachment.create(&session).await,
            AttachMode::Keep if attachment.is_attached() => Ok(ThreadOrigin::Attached),
            AttachMode::Keep | AttachMode::Resume => attachment.resume(&session).await,
        };
        let state = if was_dirty { ThreadState::Dirty } else { attachment.state() };
        self.settings = Some(settings.clone());
        self.attached = Some((attachment, origin.map_err(|error| admission.explain(error))?));
        Ok(state)
    }

    /// Removes this event and all later ones.
    pub async fn cut(&mut self, admission: &mut Admission<'_>, event: &str) -> Result<()> {
        let (Some((attachment, _)), Some((_, offer)), Some(settings)) =
            (&mut self.attached, &self.connected, &self.settings)
        else {
            return Err(violation("used a thread before it had attached one"));
        };
        let session = session(admission, self.options, offer, settings, self.route.as_ref())?;
        let cut = attachment.truncate(event, &session).await;
        cut.map_err(|error| admission.explain(error))
    }

    pub fn set_state(&mut self, state: ThreadState) {
        if let Some((attachment, _)) = &mut self.attached {
            attachment.set_state(state);
        }
    }

    /// A runtime that has lived through a turn counts as healthy.
    pub fn release(&mut self, served_a_turn: bool) {
        (self.attached, self.route) = (None, None);
        if let Some((lease, _)) = self.connected.take().filter(|(lease, _)| served_a_turn && lease.is_alive()) {
            lease.set_healthy();
        }
    }
}

/// What the runtime is sent to create or resume the thread.
fn session<'s>(
    admission: &'s Admission<'_>,
    options: &'s ThreadOptions,
    offer: &'s Offer,
    settings: &'s ThreadSettings,
    route: Option<&'s OpenRoute>,
) -> Result<Session<'s>> {
    let config = &admission.services.config;
    let declare = |tool: &'s Declaration| {
        let schema: &RawValue =
            serde_json::from_str(&tool.parameters).map_err(|_| violation("declared a schema that is not JSON"))?;
        Ok((tool.wire_name.as_str(), tool.description.as_str(), schema))
    };
    let provider = admission.admitted.route.as_ref().zip(route).map(|(byok, route)| Provider {
        route,
        dialect: byok.dialect,
        prompt_limit: byok.prompt_limit,
        output_limit: byok.output_limit.as_ref().map(|limit| limit.tokens),
        vision: admission.admitted.accepts_images,
    });
    Ok(Session {
        model: &admission.model.id,
        workspace: Some(absolute(&options.workspace_dir)),
        system_prompt: options.system_prompt.as_deref(),
        own_part: options.system_prompt_break.as_deref(),
        tools: offer.declarations.iter().map(declare).collect::<Result<_>>()?,
        ask_user: offer.ask_user && options.ask_user != Some(false),
        hooks: options.hooks_config.as_ref().is_some_and(|names| !names.is_empty()),
        reasoning_effort: settings.reasoning_effort.as_deref(),
        context_tier: provider.is_none().then(|| config.context_tier()),
        compaction: if settings.auto_compaction {
            InfiniteSessions { enabled: Some(true), ..options.compaction(config) }
        } else {
            InfiniteSessions::OFF
        },
        telemetry: settings.telemetry,
        token: if let Credential::Token(token) = &admission.credential { Some(token) } else { None },
        provider,
    })
}

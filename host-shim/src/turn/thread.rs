//! A thread in use, with the runtime and the proxy route that it needs.

use std::sync::Arc;

use uuid::Uuid;

use super::admit::Admission;
use super::spec::SessionSpec;
use crate::failure::Result;
use crate::protocol::ThreadOrigin;
use crate::proxy::{Backend, OpenRoute};
use crate::runtime::{Attachment, Catalog, Lease};
use crate::store::{Binding, ChatLock};
use crate::wit::runtime_errors::Condition;
use crate::wit::threads::Settings;

/// The fields are dropped in this order, so the route closes before the runtime goes back to the pool.
pub struct Thread {
    pub attachment: Attachment,
    route: Option<OpenRoute>,
    pub lease: Lease,
    /// None on BYOK, and if the runtime could not list its models.
    pub catalog: Option<Arc<Catalog>>,
}

/// How a thread compares with its binding.
#[derive(PartialEq)]
pub enum Reconciled {
    Matches,
    /// It matches now that a turn has been cut which the binding did not know of.
    WasAhead,
    /// It lacks messages that the binding says it has.
    Behind,
}

impl Thread {
    /// Reserves the thread in a live runtime, without creating or resuming it. `chat` is None for an ephemeral chat.
    pub async fn reserve(
        admission: &mut Admission<'_>,
        spec: &SessionSpec<'_>,
        id: Uuid,
        chat: Option<&ChatLock>,
    ) -> Result<Self> {
        let lease = admission.lease().await?;
        let catalog = admission.catalog(&lease).await?;
        let mut attachment = lease.lock_thread(id).await;
        let ran_elsewhere = chat.map(|chat| chat.record_holder(lease.id, id)).transpose()? == Some(false);
        if ran_elsewhere {
            attachment.mark_dirty();
        }
        let route = match &spec.upstream {
            Some(upstream) => Some(admission.services.proxy().await?.open(id, Backend::Provider(upstream.clone()))),
            None => None,
        };
        Ok(Self { attachment, route, lease, catalog })
    }

    pub async fn create(
        &mut self,
        admission: &mut Admission<'_>,
        spec: &SessionSpec<'_>,
        settings: &Settings,
    ) -> Result<ThreadOrigin> {
        let created = self.attachment.create(&spec.session(admission, settings, self.route.as_ref())?).await;
        created.map_err(|error| admission.explain(error))
    }

    pub async fn resume(
        &mut self,
        admission: &mut Admission<'_>,
        spec: &SessionSpec<'_>,
        settings: &Settings,
    ) -> Result<ThreadOrigin> {
        let resumed = self.attachment.resume(&spec.session(admission, settings, self.route.as_ref())?).await;
        resumed.map_err(|error| admission.explain(error))
    }

    /// Cuts a turn that failed before it had any effect, and compares a freshly loaded thread with its binding.
    pub async fn reconcile(&mut self, admission: &mut Admission<'_>, binding: &Binding) -> Result<Reconciled> {
        let reconciled =
            self.cut_and_compare(admission, binding).await.inspect_err(|_| self.attachment.mark_dirty())?;
        // The binding of an unsettled turn names no last event, so the thread is compared again once that turn is undone.
        self.attachment.set_reconciled(reconciled != Reconciled::Behind && !binding.unsettled);
        Ok(reconciled)
    }

    async fn cut_and_compare(&self, admission: &mut Admission<'_>, binding: &Binding) -> Result<Reconciled> {
        if let Some(event) = &binding.cut_from {
            self.cut_from(admission, event).await?;
        }
        if self.attachment.is_reconciled() {
            return Ok(Reconciled::Matches);
        }
        // A crash can come after the thread has taken a prompt and before the binding records it.
        let unknown = self.attachment.user_message_after(&binding.last_kept).await?;
        if let Some(event) = &unknown {
            self.cut_from(admission, event).await?;
        }
        Ok(match &binding.last_event {
            Some(event) if !self.attachment.ends_with(event).await? => Reconciled::Behind,
            _ if unknown.is_some() => Reconciled::WasAhead,
            _ => Reconciled::Matches,
        })
    }

    /// An event that never reached the disk needs no cutting.
    async fn cut_from(&self, admission: &mut Admission<'_>, event: &str) -> Result<()> {
        match self.attachment.truncate(event).await {
            Err(error) if !admission.error_is(&error, Condition::NoSuchEvent)? => Err(admission.explain(error)),
            _ => Ok(()),
        }
    }
}

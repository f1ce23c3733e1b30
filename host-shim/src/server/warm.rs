//! `runtime/warm`: starts a runtime ahead of its first turn. That turn loads much that later ones reuse, so one is
//! played here, and the proxy answers it in place of a model.

use std::sync::Arc;
use std::time::Duration;

use super::state::Server;
use crate::failure::{ErrorCode, Result};
use crate::interrupt::Interrupts;
use crate::protocol::{Route, WarmResult};
use crate::proxy::Backend;
use crate::rpc::Reply;
use crate::runtime::{Attachment, Provider, Purpose, RuntimeError, Session, TurnEvents, user_message};
use crate::secrets::Redactor;
use crate::store::ScratchThread;
use crate::turn::{Admission, Services};
use crate::wit::admission::Dialect;

const WARM_UP_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn warm(server: Arc<Server>, route: Route) -> Reply<WarmResult> {
    let reason = try_warm(&server.services, &route).await.err().map(|failure| failure.message);
    Ok(WarmResult { warmed: reason.is_none(), reason })
}

async fn try_warm(services: &Services, route: &Route) -> Result<()> {
    let mut admission = Admission::new(services, &services.components.current(), route)?;
    services.pool.keep_ready(&route.agent.id);
    let lease = admission.lease_for(Purpose::WarmUp).await?;
    services.chats.add_home(&admission.home);
    let scratch = ScratchThread::new(&admission.home).map_err(|error| admission.home.unusable(error))?;
    let route = services.proxy().await?.open(scratch.id, Backend::WarmUp);
    let provider = Provider {
        route: &route,
        dialect: Dialect::Completions,
        prompt_limit: None,
        output_limit: None,
        vision: false,
    };
    let session = Session {
        model: &admission.model.id,
        workspace: Some(admission.home.path().to_owned()),
        provider: Some(provider),
        ask_user: true,
        ..Session::default()
    };
    let mut attachment = lease.lock_thread(scratch.id).await;
    let played = play_turn(&mut attachment, &session, admission.redactor.clone());
    let played = tokio::time::timeout(WARM_UP_TIMEOUT, played).await;
    attachment.delete().await;
    played
        .map_err(|_| ErrorCode::Stalled.because("the warm-up turn did not end"))?
        .map_err(|error| admission.explain(error))
}

async fn play_turn(attachment: &mut Attachment, session: &Session<'_>, redactor: Redactor) -> Result<(), RuntimeError> {
    attachment.create(session).await?;
    let mut events = TurnEvents::new(redactor);
    events.listen(attachment);
    events.send(attachment, user_message("Say ok.", &[]), &Interrupts::new(None)).await?;
    while !events.is_idle && events.receive().await {}
    Ok(())
}

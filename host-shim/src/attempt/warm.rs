//! Warms a runtime. Its first turn loads much that later ones reuse, so that turn is played against the proxy itself.

use std::time::Duration;

use super::admission::Admitted;
use super::line::Line;
use crate::failure::{ErrorCode, Result};
use crate::harness::Harness;
use crate::protocol::Attempt;
use crate::proxy::Backend;
use crate::runtime::{Provider, Session, user_message};
use crate::store::ScratchThread;
use crate::wit::byok::Dialect;
use crate::wit::turn::Happening;

const WARM_UP_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn warm(harness: &Harness, params: &Attempt) -> Result<()> {
    let mut admitted = Admitted::new(harness, &harness.components.current(), params)?;
    let lease = admitted.lease_unclaimed().await?;
    harness.housekeeping.note_home(&admitted.home);
    let scratch = ScratchThread::new(&admitted.home).map_err(|error| admitted.home.unusable(error))?;
    let route = harness.proxy().await?.open(scratch.id, Backend::WarmUp);
    let session = Session {
        model: &admitted.model.id,
        workspace: Some(admitted.home.path()),
        provider: Some(Provider {
            route: &route,
            dialect: Dialect::Completions,
            prompt_limit: None,
            output_limit: None,
            vision: false,
        }),
        ask_user: true,
        ..Session::default()
    };
    let mut attachment = lease.lock_thread(scratch.id).await;
    let played = tokio::time::timeout(WARM_UP_TIMEOUT, async {
        attachment.create(&session).await?;
        let mut line = Line::open(&mut attachment, admitted.redactor.clone());
        line.during(attachment.call("session.send", user_message("Say ok.", &[]))).await?;
        while !line.events.iter().any(|input| matches!(input.happening(), Some(Happening::Idle(_))))
            && line.receive().await
        {}
        Ok(())
    })
    .await;
    attachment.delete().await;
    played
        .map_err(|_| ErrorCode::Stalled.because("the warm-up turn did not end"))?
        .map_err(|error| admitted.explain(error))
}

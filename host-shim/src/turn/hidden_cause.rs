//! When GitHub refuses to choose a model for `auto`, the runtime does not say why. It may be the credential.

use std::sync::Arc;
use std::time::Duration;

use super::admit::Admission;
use super::services::Services;
use crate::component::Component;
use crate::interrupt::{Interruption, Interrupts};
use crate::protocol::Route;
use crate::wit::chat::{Ending, Outcome};

const NO_MODEL_CHOSEN: &str = "Auto-mode unavailable";
const TIMEOUT: Duration = Duration::from_secs(15);

/// Replaces such a failure with GitHub's rejection of the credential, if it gives one.
pub async fn reveal(
    services: &Services,
    component: &Arc<Component>,
    route: &Route,
    interrupts: &Interrupts,
    ended: &mut Result<Outcome, Interruption>,
) {
    let Ok(Outcome { ending: Ending::Failed(failure), .. }) = ended else { return };
    if !failure.message.contains(NO_MODEL_CHOSEN) {
        return;
    }
    let ask = async { Admission::new(services, component, route)?.quotas().await };
    if let Ok(Ok(Err(cause))) = interrupts.run(tokio::time::timeout(TIMEOUT, ask)).await
        && cause.is_rejection()
    {
        *failure = cause;
    }
}

//! Asks GitHub whether it takes a subscription's credential, and whether any quota is left.

use std::time::Duration;

use tokio::time::timeout;

use super::report::Finding;
use crate::failure::ErrorCode;
use crate::protocol::Quota;
use crate::turn::Admission;

const CHECK: &str = "github";
const TIMEOUT: Duration = Duration::from_secs(30);
const RENEW: &str = "Replace that token, or sign in again. A gateway reads its environment and .env only as it starts.";

pub async fn ask(admission: &mut Admission<'_>, subject: &str) -> Finding {
    let label = admission.admitted.account.label.clone();
    let silent = |_| Err(ErrorCode::Stalled.because(format_args!("it did not answer in {TIMEOUT:?}")));
    match timeout(TIMEOUT, admission.quotas()).await.unwrap_or_else(silent) {
        Ok(quotas) => judge_quotas(&quotas, format!("{subject}: GitHub accepts {label}")),
        Err(failure) => {
            let finding = if failure.is_rejection() {
                Finding::note(CHECK, format!("{subject}: GitHub rejects {label}"), RENEW).failing("token-rejected")
            } else if failure.code == ErrorCode::AuthRejected {
                let message = format!("{subject}: GitHub rejects {label}, or cannot be reached");
                Finding::note(CHECK, message, "Check the network, and then sign in again.").failing("login-unconfirmed")
            } else {
                // The gateway may have a network that this shell lacks.
                let advice = "Check the network, HTTPS_PROXY and caFile.";
                Finding::note(CHECK, format!("{subject}: GitHub could not be asked about {label}"), advice)
            };
            Finding { raw_error: Some(failure.message), ..finding }
        }
    }
}

fn judge_quotas(quotas: &[Quota], accepted: String) -> Finding {
    let Some(spent) = quotas.iter().find(|quota| quota.remaining_percent <= 0.0 && !quota.overage_allowed) else {
        return Finding::pass(CHECK, accepted);
    };
    let until = spent.reset_date.map(|date| format!(" until {date}")).unwrap_or_default();
    let remedy = "Allow more in GitHub's billing settings, or add a fallback model on another provider.";
    Finding::note(CHECK, format!("{accepted}, but its quota is used up{until}"), remedy).failing("quota-spent")
}

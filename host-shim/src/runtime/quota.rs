//! Reads an account's quotas from the runtime.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Credential, Runtime, RuntimeError};
use crate::protocol::Quota;

/// The quota for completions in an editor, which no turn uses.
const COMPLETIONS: &str = "completions";

#[derive(Default, Deserialize)]
pub struct Snapshots(BTreeMap<String, Snapshot>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Snapshot {
    is_unlimited_entitlement: bool,
    entitlement_requests: f64,
    used_requests: f64,
    remaining_percentage: f64,
    overage: f64,
    overage_allowed_with_exhausted_quota: bool,
    token_based_billing: bool,
    reset_date: Option<String>,
}

impl Snapshots {
    /// The quotas that can stop a turn.
    pub fn into_limits(self) -> Vec<Quota> {
        let is_limit = |(name, snapshot): &(String, Snapshot)| {
            name != COMPLETIONS && !snapshot.is_unlimited_entitlement && snapshot.entitlement_requests > 0.0
        };
        let describe = |(name, snapshot): (String, Snapshot)| Quota {
            name,
            in_credits: snapshot.token_based_billing,
            entitlement: snapshot.entitlement_requests,
            used: snapshot.used_requests,
            remaining_percent: snapshot.remaining_percentage,
            overage: snapshot.overage,
            overage_allowed: snapshot.overage_allowed_with_exhausted_quota,
            reset_date: snapshot.reset_date.as_deref().and_then(date_of),
        };
        self.0.into_iter().filter(is_limit).map(describe).collect()
    }
}

impl Runtime {
    /// Asks GitHub. Unless it is told which account is meant, the runtime repeats what it learnt as it started.
    pub async fn quotas(&self, credential: &Credential, today: Date) -> Result<Vec<Quota>, RuntimeError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            quota_snapshots: Snapshots,
        }
        let current = self.call::<Value>("account.getCurrentAuth", json!({})).await?["authInfo"].take();
        let account = match credential {
            Credential::Token(token) => json!({ "gitHubToken": token.expose() }),
            Credential::Login | Credential::Offline => self.selection_of(&current).await?,
        };
        let mut quotas = self.call::<Answer>("account.getQuota", account).await?.quota_snapshots.into_limits();

        // What this method calls the reset date may be the time of GitHub's snapshot. The user's record has the true one.
        let stated = ["quota_reset_date_utc", "quota_reset_date", "limited_user_reset_date"];
        let stated = stated.iter().find_map(|field| date_of(current["copilotUser"][field].as_str()?));
        for quota in &mut quotas {
            quota.reset_date = [stated, quota.reset_date].into_iter().flatten().find(|&date| date > today);
        }
        Ok(quotas)
    }

    async fn selection_of(&self, current: &Value) -> Result<Value, RuntimeError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct User {
            auth_info: Value,
            selection_id: Option<String>,
        }
        let users: Vec<User> = self.call("account.getAllUsers", json!({})).await?;
        let is_current = |user: &User| ["type", "host", "login"].iter().all(|key| user.auth_info[key] == current[key]);
        let id = users.into_iter().find(is_current).and_then(|user| user.selection_id);
        Ok(id.map_or_else(|| json!({}), |id| json!({ "selectionId": id })))
    }
}

/// GitHub writes a date with or without a time.
fn date_of(text: &str) -> Option<Date> {
    text.split('T').next()?.parse().ok()
}

//! Reads an account's quotas from the runtime.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Runtime, RuntimeError};
use crate::config::GitHubHost;
use crate::protocol::{Quota, utc_date};
use crate::secrets::Secret;

/// The quota for completions in an editor, which no turn uses.
const COMPLETIONS: &str = "completions";
/// The quota of the free plan. Every other plan lists it as unlimited.
const CHAT: &str = "chat";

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
    has_quota: Option<bool>,
    reset_date: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    auth_info: Value,
    token: Option<Secret>,
}

impl Snapshot {
    fn has_own_limit(&self) -> bool {
        !self.is_unlimited_entitlement && self.entitlement_requests > 0.0
    }

    /// A Business or Enterprise seat without a budget of its own is listed as unlimited, and draws on its organisation's
    /// credits. GitHub says only whether any are left.
    fn is_pooled(&self, name: &str) -> bool {
        name != CHAT && self.is_unlimited_entitlement && (self.token_based_billing || self.has_quota == Some(false))
    }

    fn remaining_percent(&self) -> f64 {
        match self.has_quota {
            _ if self.has_own_limit() => self.remaining_percentage,
            Some(false) => 0.0,
            _ => 100.0,
        }
    }
}

impl Snapshots {
    /// The quotas that can stop a turn.
    pub fn into_limits(self) -> Vec<Quota> {
        let is_limit = |(name, snapshot): &(String, Snapshot)| {
            name != COMPLETIONS && (snapshot.has_own_limit() || snapshot.is_pooled(name))
        };
        let describe = |(name, snapshot): (String, Snapshot)| Quota {
            name,
            pooled: !snapshot.has_own_limit(),
            in_credits: snapshot.token_based_billing,
            entitlement: snapshot.entitlement_requests.max(0.0),
            used: snapshot.used_requests,
            remaining_percent: snapshot.remaining_percent(),
            overage: snapshot.overage,
            overage_allowed: snapshot.overage_allowed_with_exhausted_quota,
            reset_date: snapshot.reset_date.as_deref().and_then(date_of),
        };
        self.0.into_iter().filter(is_limit).map(describe).collect()
    }
}

impl Runtime {
    /// The runtime asks GitHub only if it is handed a token. Otherwise it answers from its cache. Without
    /// `token`, that of the current login is taken.
    pub async fn quotas(
        &self,
        token: Option<Secret>,
        host: Option<&GitHubHost>,
        today: Date,
    ) -> Result<Vec<Quota>, RuntimeError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Answer {
            quota_snapshots: Snapshots,
        }
        let current = self.call::<Value>("account.getCurrentAuth", json!({})).await?["authInfo"].take();
        let users: Vec<User> = self.call("account.getAllUsers", json!({})).await?;
        let account = token
            .or_else(|| token_of(&current, users, host))
            .map_or_else(|| json!({}), |token| json!({ "gitHubToken": token.expose() }));
        let mut quotas = self.call::<Answer>("account.getQuota", account).await?.quota_snapshots.into_limits();

        // What this method calls the reset date may be the time of GitHub's snapshot. The user's record has the true one.
        let stated = ["quota_reset_date_utc", "quota_reset_date", "limited_user_reset_date"];
        let user = &current["copilotUser"];
        let stated = stated.iter().find_map(|field| date_of(user[field].as_str()?));
        for quota in &mut quotas {
            let own = user["quota_snapshots"][&quota.name]["quota_reset_at"].as_i64();
            let own = own.and_then(|seconds| Timestamp::from_second(seconds).ok()).map(utc_date);
            quota.reset_date = [own, stated, quota.reset_date].into_iter().flatten().find(|&date| date > today);
        }
        Ok(quotas)
    }
}

/// The runtime sends a token that it is handed to the configured host, so a login on another host gives none.
fn token_of(current: &Value, users: Vec<User>, host: Option<&GitHubHost>) -> Option<Secret> {
    let origin = format!("https://{}", host.map_or("github.com", |host| &host.0));
    let is_current = |user: &User| ["type", "host", "login"].iter().all(|key| user.auth_info[key] == current[key]);
    users.into_iter().find(is_current).filter(|user| user.auth_info["host"] == origin)?.token
}

/// GitHub writes a date with or without a time.
fn date_of(text: &str) -> Option<Date> {
    text.split('T').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_current_users_token_is_used_and_only_on_its_own_host() {
        let info = |login: &str| json!({ "type": "user", "host": "https://acme.ghe.com", "login": login });
        let token_on = |host| {
            let users =
                ["other", "current"].map(|login| User { auth_info: info(login), token: Some(Secret::new(login)) });
            token_of(&info("current"), users.into(), host).map(|token| token.expose().to_owned())
        };
        let own = GitHubHost("acme.ghe.com".to_owned());
        assert_eq!(token_on(Some(&own)).as_deref(), Some("current"));
        assert_eq!(token_on(None), None);
    }
}

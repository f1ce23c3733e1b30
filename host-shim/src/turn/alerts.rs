//! What the owner hears of the bill without any policy: a quota near its end, and background work that runs away.

use jiff::ToSpan;
use tokio::task::block_in_place;

use crate::protocol::{Detail, Notice, Quota, Spending, today};
use crate::store::UsageLog;

/// The owner is warned when no more than this is left of a quota.
const LOW_PERCENT: f64 = 10.0;
/// A usual day is the median of those with usage among this many.
const USUAL_DAYS: i32 = 14;
/// A day is unusual at this multiple of a usual one, if it is also this many credits above it.
const UNUSUAL_FACTOR: f64 = 3.0;
const UNUSUAL_MARGIN: f64 = 100.0;
/// With no day to compare. Heartbeats on a frontier model cost up to this at OpenClaw's default pace.
const UNUSUAL_AT_FIRST: f64 = 500.0;

/// A disk that takes no marker is no reason to keep a warning back.
pub fn of_quota(log: &UsageLog, account: &str, quotas: &[Quota]) -> Option<Notice> {
    let mut low = quotas.iter().filter(|quota| quota.remaining_percent <= LOW_PERCENT);
    let quota = low.find(|quota| {
        let until = quota.reset_date.unwrap_or_else(|| today().last_of_month());
        block_in_place(|| log.claim_warning(&format!("{account}/{}", quota.name), until)).unwrap_or(true)
    })?;
    let left = quota.remaining_percent.max(0.0);
    let until = quota.reset_date.map(|date| format!(" until {date}")).unwrap_or_default();
    let then = if quota.overage_allowed { "GitHub bills for more" } else { "GitHub may refuse further turns" };
    let message = if quota.pooled {
        format!("your organisation's Copilot credits are used up{until}; {then}")
    } else {
        format!("{left:.0}% of your Copilot quota is left{until}; once it is used up, {then}")
    };
    Some(Notice { kind: "quota-low".to_owned(), message, for_user: true, for_owner: false })
}

/// Once in a day at most.
pub fn of_background(log: &UsageLog, agent: &str) -> Option<Notice> {
    let today = today();
    let days = log.days(Some(today - USUAL_DAYS.days()), Some(Detail::Causes)).ok()?;
    let (mut spent, mut earlier) = (0.0, Vec::new());
    for (date, spendings, _) in days.iter().filter(|(_, spendings, _)| !spendings.is_empty()) {
        // Any of an earlier day's usage without a cause may have been background work.
        let counts = |it: &&Spending| it.cause.is_background() || *date < today && it.cause.is_unknown();
        let credits: f64 = spendings.iter().filter(counts).map(|it| it.totals.credits).sum();
        if *date < today { earlier.push(credits) } else { spent += credits }
    }
    earlier.sort_by(f64::total_cmp);
    let usual = earlier.get(earlier.len() / 2);
    let limit = usual.map_or(UNUSUAL_AT_FIRST, |usual| (UNUSUAL_FACTOR * usual).max(usual + UNUSUAL_MARGIN));
    // Without its marker, this warning would come with every call.
    (spent >= limit && log.claim_warning(&format!("background/{agent}"), today).ok()?).then(|| {
        let usual =
            usual.map(|usual| format!(", against ${:.2} on a usual day", usual.abs() / 100.0)).unwrap_or_default();
        let message = format!(
            "Heartbeats and jobs have cost ${:.2} today{usual}. A daily limit in the budget policy would stop them at half of it.",
            spent / 100.0
        );
        Notice { kind: "background-spend".to_owned(), message, for_user: false, for_owner: true }
    })
}

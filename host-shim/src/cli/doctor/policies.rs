//! Doctor's findings on policies: what each one is and has decided, and which models would escape them.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde_json::json;

use super::probes::note;
use super::survey::Survey;
use crate::cli::value::text;
use crate::config::PolicyMode;
use crate::policy::{self, audit};
use crate::protocol::PolicyStatus;
use crate::turn::Services;
use crate::wit::doctor::Finding;

const CHECK: &str = "policy";

pub fn findings(services: &Services, survey: &Survey) -> Vec<Finding> {
    let policies = services.policies.status();
    if policies.is_empty() {
        return Vec::new();
    }
    let folder = policy::folder(&services.environment);
    let records = audit::read(&folder, |_| true).map(|(records, _)| records);
    let mut findings: Vec<_> = policies.iter().map(|policy| describe(policy, &folder, &records)).collect();
    if policies.iter().any(|policy| policy.mode == PolicyMode::Enforce) {
        findings.extend(survey.routes.iter().filter(|route| !route.is_ours()).map(|route| {
            let message = format!(
                "{} runs on another runtime, so a turn that uses it, as a fallback or by choice, escapes the policies",
                route.subject()
            );
            note(
                CHECK,
                message,
                "Give that model agentRuntime.id \"copilot\", or take it out of the config.".to_owned(),
            )
        }));
    }
    findings
}

/// The counts are the audit's, since those of a running shim are in another process.
fn describe(policy: &PolicyStatus, folder: &Path, records: &io::Result<Vec<audit::Record>>) -> Finding {
    let PolicyStatus { name, source, sha256, mode, .. } = policy;
    let subject = format!("{name} ({source}), sha256:{sha256}, {}", text(&json!(mode)));
    let records = match records {
        Ok(records) => records.iter().filter(|record| record.get("policy").is_some_and(|policy| policy == name)),
        Err(error) => {
            let message = format!("{subject}: its audit cannot be read: {error}");
            return note(CHECK, message, format!("Give this user access to {}.", folder.display()));
        }
    };
    let mut counts = BTreeMap::<_, usize>::new();
    for outcome in records.filter_map(|record| record.get("outcome")) {
        *counts.entry(text(outcome)).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    let counts = if counts.is_empty() { "nothing".to_owned() } else { counts.join(", ") };
    let message = format!("{subject}: its audit has {counts}");
    Finding { check: CHECK.to_owned(), problem: None, message, remedy: None, raw_error: None }
}

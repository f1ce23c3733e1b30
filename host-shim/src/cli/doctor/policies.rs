//! Doctor's findings on policies: what each one is and has decided, the rules that can never match, and the model calls
//! that no plugin can police.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::report::Finding;
use super::survey::{Gateway, RUNTIME_ID, Survey, SurveyedRoute, Unseen};
use crate::cli::value::{strings, text};
use crate::component::policy::{Input, Loader, Outcome, stock};
use crate::config::PolicyEntry;
use crate::policy::{self, Counters, Export, Runner, audit};
use crate::protocol::{AuditQuery, PolicyStatus};
use crate::turn::Services;

const CHECK: &str = "policy";
const BUILT_IN_RUNTIME: &str = "openclaw";

/// By policy, and then by outcome.
type Counts = BTreeMap<String, BTreeMap<String, usize>>;

pub fn findings(services: &Services, survey: &Survey) -> Result<Vec<Finding>> {
    let policies = services.policies.status();
    if policies.is_empty() {
        return Ok(Vec::new());
    }
    let folder = policy::folder(&services.environment);
    let counts = count_decisions(&folder);
    let mut findings: Vec<_> = policies.iter().map(|policy| describe(policy, &folder, &counts)).collect();
    findings.extend(survey.routes.iter().filter_map(|route| judge_route(services, route)));
    if let Some(gateway) = &survey.gateway {
        findings.extend(gateway.unseen.iter().filter_map(|unseen| judge_unseen(services, unseen)));
        for (entry, PolicyStatus { name, .. }) in services.config.policies.iter().zip(&policies) {
            findings.extend(unknown_agents(name, entry, gateway));
            findings.extend(unmatched_tools(name, entry, gateway)?);
        }
    }
    Ok(findings)
}

/// The counts are the audit's, since those of a running shim are in another process.
fn count_decisions(folder: &Path) -> io::Result<Counts> {
    let mut counts = Counts::new();
    audit::read(folder, &AuditQuery::default(), |record| {
        let [policy, outcome] = ["policy", "outcome"].map(|field| record.get(field).map_or("", text).to_owned());
        *counts.entry(policy).or_default().entry(outcome).or_default() += 1;
        Ok(())
    })?;
    Ok(counts)
}

fn describe(policy: &PolicyStatus, folder: &Path, counts: &io::Result<Counts>) -> Finding {
    let PolicyStatus { name, source, sha256, mode, .. } = policy;
    let subject = format!("{name} ({source}), sha256:{sha256}, {}", text(&json!(mode)));
    let counts = match counts {
        Ok(counts) => counts.get(name).into_iter().flatten(),
        Err(error) => {
            let message = format!("{subject}: its audit cannot be read: {error}");
            return Finding::note(CHECK, message, &format!("Give this user access to {}.", folder.display()));
        }
    };
    let counts: Vec<_> = counts.map(|(outcome, count)| format!("{count} {outcome}")).collect();
    let counts = if counts.is_empty() { "nothing".to_owned() } else { counts.join(", ") };
    Finding::pass(CHECK, format!("{subject}: its audit has {counts}"))
}

fn judge_route(services: &Services, route: &SurveyedRoute) -> Option<Finding> {
    let enforcing = |exports| services.policies.enforcing(Some(&route.agent_id), &route.model, exports);
    let advice = "Give that model agentRuntime.id \"copilot\", or add it to the policy's exceptModels.";
    let subject = route.subject();
    match route.runtime.as_str() {
        RUNTIME_ID => None,
        BUILT_IN_RUNTIME => {
            let policy = enforcing(&[Export::Rewrite])?;
            let message =
                format!("{subject} is not routed to copilot, so policy {policy} takes its turns over or refuses them");
            Some(Finding::note(CHECK, message, advice))
        }
        runtime => {
            let policy = enforcing(&Export::ALL)?;
            let message = format!("{subject} runs on {runtime}, where policy {policy} cannot be enforced");
            Some(Finding::note(CHECK, message, advice).failing("unpoliced"))
        }
    }
}

fn judge_unseen(services: &Services, Unseen { key, agent_id, model, is_turn }: &Unseen) -> Option<Finding> {
    // A call that is no turn has no tools, and its turn was admitted.
    let exports = if *is_turn { &Export::ALL[..] } else { &[Export::Rewrite, Export::Spent] };
    let policy = services.policies.enforcing(Some(agent_id), model, exports)?;
    let message =
        format!("{agent_id}: {key} sends calls to {model} that no plugin sees, so they escape policy {policy}");
    let advice = "Remove that setting, or accept this by adding the model to the policy's exceptModels.";
    Some(Finding::note(CHECK, message, advice).failing("unpoliced"))
}

fn unknown_agents(name: &str, entry: &PolicyEntry, gateway: &Gateway) -> Vec<Finding> {
    let is_unknown = |id: &&String| !gateway.agents.iter().any(|agent| agent.eq_ignore_ascii_case(id.trim()));
    let advice = format!("The agents are {}.", gateway.agents.join(", "));
    let finding = |id| Finding::note(CHECK, format!("{name}: agents names {id:?}, which does not exist"), &advice);
    entry.agents.iter().flatten().filter(is_unknown).map(|id| finding(id).failing("unknown-agent")).collect()
}

/// The names in a rule's `tool`, or those that its condition compares `tool` with. A negated list is passed over, since
/// a name too many does no harm there.
fn tools_named(rule: &Value) -> impl Iterator<Item = &str> {
    let condition = text(&rule["if"]);
    let compared = condition.match_indices("tool").filter_map(|(at, name)| {
        let is_own = !condition[..at].ends_with(['.', '_']) && !condition[..at].ends_with("!(");
        let rest = condition[at + name.len()..].trim_start();
        let operand = rest.strip_prefix("==").or_else(|| rest.strip_prefix("in")).filter(|_| is_own)?;
        operand.split([']', ')', '&', '|']).next()
    });
    let quoted = compared.flat_map(|operand| operand.split(['\'', '"']).skip(1).step_by(2));
    rule["tool"].as_str().into_iter().chain(strings(&rule["tool"])).chain(quoted)
}

/// The `tools` policy is asked what each name matches, so its spellings are known in one place.
fn unmatched_tools(name: &str, entry: &PolicyEntry, gateway: &Gateway) -> Result<Vec<Finding>> {
    let (Some(("tools" | "rules", _)), Some((_, bytes))) = (entry.stock.as_deref().and_then(stock), stock("tools"))
    else {
        return Ok(Vec::new());
    };
    let program = Arc::new(Loader::new()?.load(bytes).context("the tools policy")?);
    let is_of_a_server = |tool: &str| gateway.tool_prefixes.iter().any(|it| tool.trim().to_lowercase().starts_with(it));
    let matches_none = |tool: &str| {
        let settings = json!({ "rules": [{ "tool": tool, "action": "deny" }] }).to_string();
        let mut runner = Runner::new(program.clone(), settings.into(), Arc::default(), Arc::new(Counters::in_memory()));
        let tools = gateway.tools.iter().cloned().chain(gateway.tool_prefixes.iter().cloned()).collect();
        runner.decide(&Input::Admit { prompt: "".into(), tools }).0 == Outcome::Allow
    };
    let rules = entry.settings.get("rules").and_then(Value::as_array).into_iter().flatten().enumerate();
    let findings = rules.flat_map(|(index, rule)| {
        tools_named(rule).filter(|tool| !is_of_a_server(tool) && matches_none(tool)).map(move |tool| {
            let message = format!("{name}: rules[{index}] names {tool:?}, which matches no tool of the gateway");
            Finding::note(CHECK, message, "Correct the name. `/tools` in a chat lists the tools.")
        })
    });
    Ok(findings.collect())
}

//! Chooses the credential and the home that a turn uses.

use serde_json::json;

use super::claims::{self, Lane};
use crate::bindings::wit::admission::{Account, Agent, Request, SignIn};
use crate::credentials::Source;
use crate::digest;
use crate::errors::LOGGED_IN_USER;
use crate::types::{ErrorCode, Failure};

const TOKEN_VARIABLES: [&str; 4] = ["OPENCLAW_GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];

/// OpenClaw reads this variable itself, and passes its value on as the resolved key.
const HOST_VARIABLE: &str = "COPILOT_GITHUB_TOKEN";

struct Candidate {
    sign_in: SignIn,
    label: String,
    /// The profile's id and version.
    profile: Option<(String, String)>,
}

pub fn home(agent: &Agent) -> Result<String, Failure> {
    let id = agent_id(agent)?;
    Ok(match (&agent.explicit_home, &agent.dir) {
        (Some(home), _) => home.clone(),
        (None, Some(dir)) => format!("{dir}/copilot"),
        (None, None) => format!("{}/agents/{id}/copilot", agent.state_dir),
    })
}

pub fn resolve(
    request: &Request,
    lane: Lane,
    fingerprint_of: impl Fn(&Source) -> Option<String>,
) -> Result<Account, Failure> {
    let candidates = match lane {
        Lane::Subscription => subscription_candidates(request, fingerprint_of)?,
        Lane::Byok => vec![provider_key(request, fingerprint_of(&Source::ResolvedKey))],
    };
    let mut candidates = candidates.into_iter();
    let Candidate { sign_in, label, profile } = candidates.next().unwrap_or_else(|| logged_in(LOGGED_IN_USER));
    let (profile_id, profile_version) = profile.unzip();
    let home = home(&request.agent)?;
    let (mode, github_host) = match sign_in {
        SignIn::LoggedIn => ("useLoggedInUser", request.github_host.as_deref()),
        SignIn::Token(_) => ("gitHubToken", request.github_host.as_deref()),
        SignIn::Byok(_) => ("byok", None),
    };
    let pool_key = json!([agent_id(&request.agent)?, home, mode, profile_id, profile_version, github_host]).to_string();
    let hidden = candidates.map(|candidate| candidate.label).collect();
    Ok(Account { sign_in, label, hidden, profile_id, profile_version, home, pool_key })
}

/// Lists every credential that is present, highest precedence first.
fn subscription_candidates(
    request: &Request,
    fingerprint_of: impl Fn(&Source) -> Option<String>,
) -> Result<Vec<Candidate>, Failure> {
    let token =
        |source, label, id, version| Candidate { sign_in: SignIn::Token(source), label, profile: Some((id, version)) };
    let mut found = Vec::new();

    if request.use_logged_in_user {
        found.push(logged_in(&format!("{LOGGED_IN_USER} (auth.useLoggedInUser)")));
    }
    if let Some(fingerprint) = fingerprint_of(&Source::ExplicitToken) {
        match (non_blank(&request.profile_id), non_blank(&request.profile_version)) {
            // The version includes the fingerprint, in case the token was rotated without a new version.
            (Some(id), Some(version)) => {
                found.push(token(
                    Source::ExplicitToken,
                    "auth.gitHubToken".into(),
                    id.into(),
                    format!("{version}+{fingerprint}"),
                ));
            }
            _ if request.use_logged_in_user => {}
            _ => return Err(invalid("auth.gitHubToken needs auth.profileId and auth.profileVersion".into())),
        }
    }
    if let Some(fingerprint) = fingerprint_of(&Source::ResolvedKey) {
        match non_blank(&request.resolved_profile_id) {
            Some(id) => found.push(token(Source::ResolvedKey, format!("auth profile {id:?}"), id.into(), fingerprint)),
            None if fingerprint_of(&Source::Environment(HOST_VARIABLE.into())).as_ref() == Some(&fingerprint) => {}
            None => found.push(token(
                Source::ResolvedKey,
                "the host's resolvedApiKey".into(),
                "host:resolved".into(),
                fingerprint,
            )),
        }
    }
    for name in TOKEN_VARIABLES {
        let source = Source::Environment(name.into());
        if let Some(fingerprint) = fingerprint_of(&source) {
            found.push(token(source, format!("env:{name}"), format!("env:{name}"), fingerprint));
        }
    }
    Ok(found)
}

fn logged_in(label: &str) -> Candidate {
    Candidate { sign_in: SignIn::LoggedIn, label: label.into(), profile: None }
}

fn provider_key(request: &Request, key: Option<String>) -> Candidate {
    let provider = claims::id(&request.model);
    let id = non_blank(&request.resolved_profile_id).map_or_else(|| format!("byok:{provider}"), str::to_owned);
    let extras = request.model.endpoint.as_ref().map(|endpoint| &endpoint.extras_fingerprint);
    let version = format!("sha256:{}", digest::hex(&json!([key, extras]).to_string(), 12));
    let label = match key {
        Some(_) => format!("the API key of provider {provider:?}"),
        None => format!("provider {provider:?} without an API key"),
    };
    Candidate { sign_in: SignIn::Byok(key.map(|_| Source::ResolvedKey)), label, profile: Some((id, version)) }
}

/// Normalises the id as OpenClaw does. The id names a folder, so an invalid one is an error: with a fallback name,
/// several agents would share that folder.
fn agent_id(agent: &Agent) -> Result<String, Failure> {
    let id = agent.id.trim().to_ascii_lowercase();
    let usable = id.len() <= 64
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    usable.then_some(id).ok_or_else(|| {
        invalid(format!(
            "agent id {:?} is unusable: it takes 1 to 64 letters, digits, '_' or '-', starting with a letter or digit",
            agent.id
        ))
    })
}

fn non_blank(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn invalid(message: String) -> Failure {
    Failure::new(ErrorCode::InvalidRequest, message)
}

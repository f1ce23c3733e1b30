//! Rules about files and credentials that hold whatever a component answers.

use std::path::{Component as Part, Path, PathBuf};

use url::Url;

use crate::config::GitHubHost;
use crate::failure::{ErrorCode, Result, violation};
use crate::store::Home;
use crate::wit::admission::Agent;

/// Files stay in or under the folder that the user configured, or the agent's default one.
pub fn inside_home(chosen: &str, agent: &Agent) -> Result<Home> {
    let descends = |path: &Path| path.components().all(|part| matches!(part, Part::Normal(_)));
    let id = PathBuf::from(agent.id.trim().to_ascii_lowercase());
    let root = match (&agent.explicit_home, &agent.dir) {
        (Some(home), _) => Some(PathBuf::from(home)),
        (None, Some(dir)) => Some(Path::new(dir).join("copilot")),
        (None, None) => descends(&id).then(|| Path::new(&agent.state_dir).join("agents").join(id).join("copilot")),
    };
    let chosen = Path::new(chosen);
    let inside = root.is_some_and(|root| chosen.strip_prefix(root).is_ok_and(descends));
    inside
        .then(|| Home::new(chosen.components().collect()))
        .ok_or_else(|| violation(format_args!("chose {chosen:?}, outside the agent's home")))
}

/// A token goes only to the GitHub that issued it.
pub fn same_tenant(issuer: Option<&GitHubHost>, configured: &str) -> Result<()> {
    match issuer {
        Some(GitHubHost(issuer)) if issuer != configured => Err(ErrorCode::InvalidRequest.because(format_args!(
            "the auth profile belongs to {issuer}, not {configured}; set the plugin's githubHost to that tenant"
        ))),
        _ => Ok(()),
    }
}

/// A key goes only to the origin that it was configured for. The guest never sees the query, so that is put back.
pub fn same_origin(chosen: &str, configured: Option<Url>) -> Result<Url> {
    match (Url::parse(chosen), configured) {
        (Ok(chosen), Some(mut url)) if chosen.origin() == url.origin() => {
            url.set_path(chosen.path());
            url.set_fragment(None);
            Ok(url)
        }
        _ => Err(violation("chose an origin other than the configured baseUrl's")),
    }
}

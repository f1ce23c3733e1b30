//! Asks the guest whose account and home an attempt gets, and holds its answers to the floors.

use std::path::{Component as Part, Path, PathBuf};
use std::sync::Arc;

use serde_json::json;
use url::Url;

use crate::component::{Component, Guest};
use crate::config::GitHubHost;
use crate::environment::optional_path;
use crate::failure::{ErrorCode, Failure, Result, violation};
use crate::harness::Harness;
use crate::protocol::{Attempt, Model};
use crate::proxy::{Rules, Upstream};
use crate::runtime::{Credential, Launch, Lease, RuntimeError, Tenant};
use crate::secrets::{Redactor, Secret, Vault, fingerprint};
use crate::store::Home;
use crate::wit::auth::{self, Account, SignIn};
use crate::wit::byok::Route;
use crate::wit::credentials::Source;
use crate::wit::errors::Complaint;
use crate::wit::shaping::Facts;
use crate::wit::types::{self, Endpoint};

/// The one provider whose resolved key is a GitHub token.
const GITHUB_PROVIDER: &str = "github-copilot";

/// An attempt that may run.
pub struct Admitted<'a> {
    pub harness: &'a Harness,
    pub guest: Guest,
    /// The model without its secrets.
    pub model: types::Model,
    /// What else the guest is told of the model and the attempt.
    pub facts: Facts,
    pub account: Account,
    pub home: Home,
    pub credential: Credential,
    pub byok: Option<Byok>,
    pub redactor: Redactor,
    pub sees_images: bool,
    tenant: Tenant,
    component: Arc<Component>,
}

pub struct Byok {
    pub route: Route,
    pub url: Url,
    key: Option<Secret>,
    configured: Model,
}

impl<'a> Admitted<'a> {
    pub fn new(harness: &'a Harness, component: &Arc<Component>, params: &Attempt) -> Result<Self> {
        let mut configured = params.model.clone().unwrap_or_default();
        let is_github = configured.provider.trim().eq_ignore_ascii_case(GITHUB_PROVIDER);
        let key = configured.fold_headers().filter(|_| !is_github).or_else(|| params.resolved_api_key.clone());
        let base_url = if is_github { None } else { base_url(&configured)? };
        let model = mask(&configured, base_url.as_ref(), params.provider_owned == Some(true))?;
        let facts = facts(&configured, params);

        let settings = params.auth.as_ref().or(harness.config.auth.as_ref()).cloned().unwrap_or_default();
        let vault = Vault::new(settings.git_hub_token.as_ref(), key.as_ref(), &harness.environment);
        let mut guest = Guest::new(component, vault.fingerprints())?;
        let request = auth::Request {
            agent: agent(harness, params),
            model: model.clone(),
            use_logged_in_user: settings.use_logged_in_user == Some(true),
            profile_id: settings.profile_id,
            profile_version: settings.profile_version,
            resolved_profile_id: params.auth_profile_id.clone(),
            github_host: harness.config.github_host.as_ref().map(|host| host.0.clone()),
        };
        let account = guest.account(&request)?;
        let home = confine(&account.home, &request.agent)?;

        if matches!(account.sign_in, SignIn::Token(Source::ResolvedKey)) {
            same_tenant(params.resolved_api_key_host.as_ref(), harness.config.github_host_name())?;
        }

        let secret =
            |source| vault.get(source).cloned().ok_or_else(|| violation("chose a credential that does not exist"));
        let (credential, key) = match (&account.sign_in, is_github) {
            (SignIn::LoggedIn, true) => (Credential::Login, None),
            (SignIn::Token(source), true) => (Credential::Token(secret(source)?), None),
            (SignIn::Byok(None), false) => (Credential::Offline, None),
            (SignIn::Byok(Some(source @ Source::ResolvedKey)), false) => (Credential::Offline, Some(secret(source)?)),
            (SignIn::Byok(_), _) => return Err(violation("would send a GitHub token to a BYOK endpoint")),
            (_, false) => return Err(violation("would send a BYOK turn to GitHub")),
        };

        let query: Vec<_> = base_url.iter().flat_map(query_secrets).collect();
        let headers = configured.headers.iter().flatten().filter_map(|(_, value)| value.as_ref());
        let redactor = vault.secrets().chain(headers).chain(&query).collect();
        let sees_images = is_github || configured.sees_images();
        let byok = if is_github {
            None
        } else {
            let route = guest.route(&model)?;
            Some(Byok { url: same_origin(&route.url, base_url)?, route, key, configured })
        };
        let tenant = Tenant {
            agent_id: params.agent_id.clone(),
            profile_id: account.profile_id.clone(),
            key: Some(account.pool_key.clone()),
        };
        Ok(Self {
            harness,
            guest,
            model,
            facts,
            account,
            home,
            credential,
            byok,
            redactor,
            sees_images,
            tenant,
            component: component.clone(),
        })
    }

    fn launch(&self) -> Result<Launch> {
        let Harness { config, environment, .. } = self.harness;
        Ok(Launch::new(self.harness.runtime_path()?, self.home.clone(), self.credential.clone(), config, environment))
    }

    pub async fn lease(&mut self) -> Result<Lease> {
        let launch = self.launch()?;
        self.home.prepare()?;
        self.harness.pool.lease(&launch, &self.tenant).await
    }

    /// Leases without claiming the process for this account.
    pub async fn lease_unclaimed(&mut self) -> Result<Lease> {
        self.tenant.key = None;
        self.lease().await
    }

    /// The guarded way to a BYOK provider. `tools` are the names that the model is offered.
    pub async fn upstream(&mut self, tools: Vec<String>) -> Result<Option<Arc<Upstream>>> {
        let Some(Byok { route, url, key, configured }) = &self.byok else { return Ok(None) };
        let client = self.harness.dialer.client(url).await?;
        let headers = configured.headers.clone().unwrap_or_default();
        let rules = Rules::try_from(self.guest.shape(&self.model, route, &self.facts)?)?;
        let component = self.component.clone();
        let rules = rules.finding_calls(move |text| Guest::new(&component, Vec::new())?.written_calls(text, &tools));
        let upstream = Upstream::new(client, url.clone(), route, key.as_ref(), &headers, self.redactor.clone())?;
        Ok(Some(Arc::new(upstream.shaped_by(rules))))
    }

    /// Has the guest say what a refusal by the runtime means.
    pub fn explain(&mut self, error: RuntimeError) -> Failure {
        let RuntimeError::Refused(refusal) = error else { return error.into() };
        self.classify(&Complaint { status: None, kind: None, message: self.redactor.redact(&refusal.message) })
    }

    pub fn classify(&mut self, complaint: &Complaint) -> Failure {
        self.guest.classify(complaint, &self.account.label).unwrap_or_else(|fault| fault)
    }
}

/// The agent's home, for work that needs no model.
pub fn home(harness: &Harness, params: &Attempt) -> Result<Home> {
    let agent = agent(harness, params);
    let mut guest = Guest::new(&harness.components.current(), Vec::new())?;
    confine(&guest.home(&agent)?, &agent)
}

fn agent(harness: &Harness, params: &Attempt) -> auth::Agent {
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    auth::Agent {
        id: params.agent_id.clone(),
        dir: optional_path(&params.agent_dir).map(text),
        explicit_home: optional_path(&params.copilot_home)
            .or_else(|| optional_path(&harness.config.copilot_home))
            .map(text),
        state_dir: text(harness.environment.state_dir()),
    }
}

/// A floor: files stay in or under the folder that the user configured, or the agent's default one.
fn confine(chosen: &str, agent: &auth::Agent) -> Result<Home> {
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

/// A floor: a token goes only to the GitHub that issued it.
fn same_tenant(issuer: Option<&GitHubHost>, configured: &str) -> Result<()> {
    match issuer {
        Some(GitHubHost(issuer)) if issuer != configured => Err(ErrorCode::InvalidRequest.because(format_args!(
            "the auth profile belongs to {issuer}, not {configured}; set the plugin's githubHost to that tenant"
        ))),
        _ => Ok(()),
    }
}

/// A floor: a key goes only to the origin that it was configured for. The query, unseen by the guest, goes back on.
fn same_origin(chosen: &str, configured: Option<Url>) -> Result<Url> {
    match (Url::parse(chosen), configured) {
        (Ok(chosen), Some(mut url)) if chosen.origin() == url.origin() => {
            url.set_path(chosen.path());
            url.set_fragment(None);
            Ok(url)
        }
        _ => Err(violation("chose an origin other than the configured baseUrl's")),
    }
}

fn base_url(model: &Model) -> Result<Option<Url>> {
    let Some(typed) = model.base_url.as_ref().map(Secret::expose).filter(|typed| !typed.is_empty()) else {
        return Ok(None);
    };
    let why = match Url::parse(typed) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(Some(url)),
        Ok(_) => "it does not start with https://".to_owned(),
        Err(error) => error.to_string(),
    };
    let provider = &model.provider;
    Err(ErrorCode::EndpointRefused.because(format_args!(
        "the baseUrl of provider {provider:?} is not a URL such as https://api.example.com/v1: {why}"
    )))
}

fn query_secrets(url: &Url) -> Vec<Secret> {
    let as_sent = url
        .query()
        .unwrap_or_default()
        .split('&')
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.into(), value.into()));
    url.query_pairs()
        .chain(as_sent)
        .filter(|(name, _)| name != "api-version")
        .map(|(_, value)| Secret::new(&value))
        .collect()
}

fn facts(model: &Model, params: &Attempt) -> Facts {
    let facts = [
        ("compat", &model.compat),
        ("params", &model.params),
        ("thinkingLevelMap", &model.thinking_level_map),
        ("timeoutSeconds", &model.timeout_seconds),
        ("requestFields", &model.request_fields),
        // Only that there is one, as its command and environment may hold secrets.
        ("localService", &json!(model.local_service.map(|_| true))),
        ("thinkLevel", &json!(params.think_level)),
        ("reasoningEffort", &json!(params.reasoning_effort)),
        ("sessionId", &json!(params.session_id)),
    ];
    facts.iter().filter(|(_, fact)| !fact.is_null()).map(|&(name, fact)| (name.to_owned(), fact.to_string())).collect()
}

/// The model as the guest may see it.
fn mask(model: &Model, base_url: Option<&Url>, owned: bool) -> Result<types::Model> {
    if model.id.trim().is_empty() {
        return Err(ErrorCode::InvalidRequest.because("the model has no id; write it as provider/id"));
    }
    let endpoint = base_url.map(|url| {
        let headers: Vec<_> =
            model.headers.iter().flatten().map(|(name, value)| (name, value.as_ref().map(Secret::expose))).collect();
        Endpoint {
            origin: url.origin().ascii_serialization(),
            path: url.path().to_owned(),
            api_version: url
                .query_pairs()
                .find(|(name, _)| name == "api-version")
                .map(|(_, version)| version.into_owned()),
            extras_fingerprint: fingerprint(&json!([url.query(), headers]).to_string()),
        }
    });
    Ok(types::Model {
        provider: model.provider.trim().to_owned(),
        id: model.id.trim().to_owned(),
        owned,
        api: model.api.clone(),
        endpoint,
        bearer: model.auth_header == Some(true),
        context_window: model.context_window,
        context_tokens: model.context_tokens,
        max_tokens: model.max_tokens,
        max_tokens_field: model.compat["maxTokensField"].as_str().map(str::to_owned),
        reasoning: model.reasoning,
    })
}

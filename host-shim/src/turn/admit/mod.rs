//! The first step of a turn: the guest chooses the account and the home, and the shim checks those choices.

mod checks;
mod headers;
mod model;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::headers::SelectedHeaders;
pub use self::model::model_options;
use super::services::Services;
use crate::component::{Component, Guest, translators};
use crate::environment::optional_path;
use crate::failure::{ErrorCode, Failure, Result, violation};
use crate::protocol::{Agent, Headers, Model, ModelChoice, Quota, Route, today};
use crate::proxy::{Endpoint, Upstream};
use crate::runtime::{Catalog, Credential, Launch, Lease, Purpose, RuntimeError, Tenant};
use crate::secrets::{Redactor, Secret, Vault};
use crate::store::Home;
use crate::wit::admission::{self, Admitted, SignIn};
use crate::wit::credentials::Source;
use crate::wit::types::{self, ModelOptions, RawError};

/// The one provider whose resolved key is a GitHub token.
const GITHUB_PROVIDER: &str = "github-copilot";
const AUTO_MODEL: &str = "auto";

/// A route that may be used, with the guest instance that decided so.
pub struct Admission<'a> {
    pub services: &'a Services,
    pub route: &'a Route,
    pub guest: Guest,
    /// The model without its secrets.
    pub model: types::Model,
    pub admitted: Admitted,
    pub home: Home,
    pub credential: Credential,
    pub redactor: Redactor,
    /// None on a subscription.
    endpoint: Option<Endpoint>,
    component: Arc<Component>,
}

impl<'a> Admission<'a> {
    pub fn new(services: &'a Services, component: &Arc<Component>, route: &'a Route) -> Result<Self> {
        let (choice, config) = (&route.choice, &services.config);
        let is_github = is_github(&choice.model);
        let mut guest = Guest::new(component)?;
        let (base_url, SelectedHeaders { headers, key }) = if is_github {
            Default::default()
        } else {
            (model::base_url(&choice.model)?, headers::select(&mut guest, &choice.model)?)
        };
        let model = model::mask(choice, base_url.as_ref(), &headers)?;

        let auth = choice.auth.as_ref().or(config.auth.as_ref()).cloned().unwrap_or_default();
        let key = key.as_ref().or(choice.resolved_api_key.as_ref());
        let vault = Vault::new(auth.git_hub_token.as_ref(), key, &services.environment);
        guest.set_fingerprints(vault.fingerprints());
        let request = admission::Request {
            agent: agent(services, &route.agent),
            model: model.clone(),
            input_kinds: choice.model.input.clone(),
            use_logged_in_user: auth.use_logged_in_user == Some(true),
            profile_id: auth.profile_id,
            profile_version: auth.profile_version,
            resolved_profile_id: choice.auth_profile_id.clone(),
            github_host: config.github_host.as_ref().map(|host| host.0.clone()),
        };
        let admitted = guest.admit(&request)?;
        let account = &admitted.account;
        let home = checks::inside_home(&account.home, &request.agent)?;
        if account.sign_in == SignIn::Token(Source::ResolvedKey) {
            checks::same_tenant(choice.resolved_api_key_host.as_ref(), config.github_host_name())?;
        }
        let (credential, key) = secrets_for(&account.sign_in, is_github, &vault)?;

        let query: Vec<_> = base_url.iter().flat_map(model::query_secrets).collect();
        let redactor = vault.secrets().chain(headers.values().flatten()).chain(&query).collect();
        let endpoint = match &admitted.route {
            Some(route) if !is_github => {
                let url = checks::same_origin(&route.url, base_url)?;
                Some(Endpoint { url, key, key_header: route.key_header, headers })
            }
            None if is_github => None,
            _ => return Err(violation("chose a route that is not its provider's")),
        };
        let component = component.clone();
        Ok(Self { services, route, guest, model, admitted, home, credential, redactor, endpoint, component })
    }

    /// A live runtime for this account's attempts.
    pub async fn lease(&mut self) -> Result<Lease> {
        self.lease_for(Purpose::Attempts(self.admitted.account.pool_key.clone())).await
    }

    pub async fn lease_for(&mut self, purpose: Purpose) -> Result<Lease> {
        let Services { config, environment, pool, .. } = self.services;
        let program = self.services.runtime_path()?;
        let launch = Launch::new(program, self.home.clone(), self.credential.clone(), config, environment);
        let tenant = Tenant {
            agent_id: self.route.agent.id.clone(),
            profile_id: self.admitted.account.profile_id.clone(),
            purpose,
        };
        self.home.prepare()?;
        pool.lease(&launch, &tenant).await
    }

    /// A subscription's models, or None if the runtime cannot say. It would replace a model that it does not list with
    /// one of its own choice, and GitHub would bill that one, so such a model is refused.
    pub async fn catalog(&mut self, runtime: &Lease) -> Result<Option<Arc<Catalog>>> {
        if self.endpoint.is_some() {
            return Ok(None);
        }
        let listed = runtime.catalog(self.services.config.context_tier()).await;
        let listed = listed.inspect_err(|_| tracing::warn!("the runtime did not list its models"));
        let (Ok(catalog), id) = (listed, &self.model.id) else { return Ok(None) };
        if id.eq_ignore_ascii_case(AUTO_MODEL) || catalog.find(id).is_some() {
            return Ok(Some(catalog));
        }
        let hint = match catalog.nearest(id).join(", ") {
            nearest if nearest.is_empty() => "use auto".to_owned(),
            nearest => format!("the nearest are {nearest}"),
        };
        Err(ErrorCode::InvalidRequest.because(format_args!("this Copilot account has no model {id:?}; {hint}")))
    }

    /// Asks GitHub now, which costs nothing and fails if it rejects the credential.
    pub async fn quotas(&mut self) -> Result<Vec<Quota>> {
        // A runtime reads the reset date as it starts, and one that is kept ready outlives that date.
        let runtime = self.lease_for(Purpose::FreshQuery).await?;
        let token = if let Credential::Token(token) = &self.credential { Some(token.clone()) } else { None };
        let quotas = runtime.quotas(token, self.services.config.github_host.as_ref(), today()).await;
        quotas.map_err(|error| self.explain(error))
    }

    /// The connection to a BYOK provider, once its address has passed the guard. `tools` are the names that the model
    /// is offered.
    pub async fn upstream(&mut self, options: &ModelOptions, tools: Vec<String>) -> Result<Option<Arc<Upstream>>> {
        let (Some(endpoint), Some(route)) = (&self.endpoint, &self.admitted.route) else { return Ok(None) };
        let client = self.services.dialer.client(&endpoint.url).await?;
        let timeout = options.timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        let translators =
            translators(self.component.clone(), self.model.clone(), route.clone(), options.clone(), tools);
        Ok(Some(Arc::new(Upstream::new(endpoint, client, timeout, self.redactor.clone(), translators)?)))
    }

    /// Turns an error of the runtime into a failure. If the runtime refused a call, the guest judges its message.
    pub fn explain(&mut self, error: RuntimeError) -> Failure {
        let RuntimeError::Refused(refusal) = error else { return error.into() };
        let error = RawError { status: None, kind: None, message: self.redactor.redact(&refusal.message) };
        self.guest.classify(&error, &self.admitted.account.label).unwrap_or_else(|fault| fault)
    }
}

pub fn is_github(model: &Model) -> bool {
    model.provider.trim().eq_ignore_ascii_case(GITHUB_PROVIDER)
}

/// The agent's home, for work that needs no model.
pub fn home(services: &Services, of: &Agent) -> Result<Home> {
    let agent = agent(services, of);
    let mut guest = Guest::new(&services.components.current())?;
    checks::inside_home(&guest.home(&agent)?, &agent)
}

pub fn prompt_limit(services: &Services, choice: &ModelChoice) -> Result<Option<u32>> {
    Guest::new(&services.components.current())?.prompt_limit(&model::mask(choice, None, &Headers::new())?)
}

fn agent(services: &Services, agent: &Agent) -> admission::Agent {
    let text = |path: PathBuf| path.to_string_lossy().into_owned();
    let explicit_home = optional_path(&agent.copilot_home).or_else(|| optional_path(&services.config.copilot_home));
    admission::Agent {
        id: agent.id.clone(),
        dir: optional_path(&agent.dir).map(text),
        explicit_home: explicit_home.map(text),
        state_dir: text(services.environment.state_dir()),
    }
}

/// The runtime's credential and the provider's key. A GitHub token may go only to GitHub, and a key only to its provider.
fn secrets_for(sign_in: &SignIn, is_github: bool, vault: &Vault) -> Result<(Credential, Option<Secret>)> {
    let secret = |source| vault.get(source).cloned().ok_or_else(|| violation("chose a credential that does not exist"));
    match (sign_in, is_github) {
        (SignIn::LoggedIn, true) => Ok((Credential::Login, None)),
        (SignIn::Token(source), true) => Ok((Credential::Token(secret(source)?), None)),
        (SignIn::Byok(None), false) => Ok((Credential::Offline, None)),
        (SignIn::Byok(Some(source @ Source::ResolvedKey)), false) => Ok((Credential::Offline, Some(secret(source)?))),
        (SignIn::Byok(_), _) => Err(violation("would send a GitHub token to a BYOK endpoint")),
        (_, false) => Err(violation("would send a BYOK turn to GitHub")),
    }
}

//! How a runtime process is started. Its environment is an allowlist, so it sees no token but the chosen one.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tokio::process::Command;

use crate::config::{Config, OpenTelemetry};
use crate::environment::{Environment, optional_path};
use crate::json::read_or_null;
use crate::platform;
use crate::secrets::{Redactor, Secret, sha256_hex};
use crate::store::Home;

const TOKEN_VARIABLE: &str = "COPILOT_SDK_AUTH_TOKEN";
const NETWORK_VARIABLES: [&str; 7] =
    ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NODE_EXTRA_CA_CERTS"];
/// What `gh` needs to find its own login.
const GH_VARIABLES: [&str; 4] = ["GH_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];
/// The runtime keeps other things in its config too, and rewrites those by itself.
const LOGIN_FIELDS: [&str; 3] = ["lastLoggedInUser", "loggedInUsers", "copilotTokens"];

#[derive(Clone)]
pub enum Credential {
    /// The login that is stored in the home or, failing that, `gh`'s login.
    Login,
    Token(Secret),
    /// No credential. The process serves BYOK turns and never contacts GitHub.
    Offline,
}

pub struct Launch {
    pub program: PathBuf,
    pub home: Home,
    pub credential: Credential,
    variables: BTreeMap<String, Secret>,
    /// The fingerprint of the stored login, if the process uses that.
    login: Option<String>,
}

impl Launch {
    pub fn new(
        program: PathBuf,
        home: Home,
        credential: Credential,
        config: &Config,
        environment: &Environment,
    ) -> Self {
        let for_gh = if matches!(credential, Credential::Login) { &GH_VARIABLES[..] } else { &[] };
        let inherited = [platform::BASE_VARIABLES, &NETWORK_VARIABLES, for_gh, &["NO_PROXY", "no_proxy"]].concat();
        let mut variables: BTreeMap<_, _> = inherited
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), Secret::new(environment.get(name)?))))
            .collect();
        variables.extend(config.runtime.env.clone());

        let exempt = ["no_proxy", "NO_PROXY"].iter().find_map(|name| variables.get(*name)).map(Secret::expose);
        let no_proxy = match exempt {
            Some("*") => "*".to_owned(),
            _ => exempt.into_iter().chain(["127.0.0.1,localhost,::1"]).collect::<Vec<_>>().join(","),
        };
        let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), Secret::new(value));
        set("NO_PROXY", &no_proxy);
        set("no_proxy", &no_proxy);
        set("COPILOT_HOME", &home.path().to_string_lossy());
        // All agents would share the system's keyring, and with it one login.
        set("COPILOT_DISABLE_KEYTAR", "1");
        if let Some(file) = optional_path(&config.ca_file) {
            set("NODE_EXTRA_CA_CERTS", &file.to_string_lossy());
        }
        for (name, value) in config.open_telemetry.iter().flat_map(telemetry_variables) {
            set(name, &value);
        }
        if let Credential::Token(token) = &credential {
            set(TOKEN_VARIABLE, token.expose());
        }
        if let Credential::Offline = credential {
            set("COPILOT_OFFLINE", "true");
            // The full binary will not start offline without these. Each thread sets its own model and provider.
            set("COPILOT_MODEL", "unused");
            set("COPILOT_PROVIDER_BASE_URL", "http://provider.invalid");
        } else if let Some(host) = &config.github_host {
            set("COPILOT_GH_HOST", &host.0);
            set("GH_HOST", &host.0);
        }
        let login = matches!(credential, Credential::Login).then(|| login_fingerprint(&home, &variables));
        Self { program, home, credential, variables, login }
    }

    /// Returns a command with the program and its environment, but no arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        let variables = self.variables.iter().map(|(name, value)| (name, value.expose()));
        command.env_clear().envs(variables).current_dir(self.home.path());
        command
    }

    pub fn server_arguments(&self) -> Vec<&'static str> {
        let sign_in: &[_] = match self.credential {
            Credential::Login => &[],
            Credential::Token(_) => &["--no-auto-login", "--auth-token-env", TOKEN_VARIABLE],
            Credential::Offline => &["--no-auto-login"],
        };
        [&["--headless", "--no-auto-update", "--stdio"], sign_in].concat()
    }

    /// Is equal for launches that start identical processes. The guest has no part in it, so it cannot make two
    /// credentials share a process.
    pub fn digest(&self) -> String {
        let variables: Vec<_> = self.variables.iter().map(|(name, value)| (name, value.expose())).collect();
        sha256_hex(format!("{:?}", (&self.program, self.server_arguments(), variables, &self.login)))
    }

    /// Returns a redactor for the process's stderr. A proxy's URL counts as a secret when it holds a password.
    pub fn redactor(&self) -> Redactor {
        let is_secret = |name: &str, value: &Secret| {
            value.expose().contains('@')
                || ["TOKEN", "KEY", "SECRET", "PASSWORD", "HEADERS"].iter().any(|word| name.contains(word))
        };
        self.variables.iter().filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value).collect()
    }
}

/// A digest of the home's login and of `gh`'s, for a runtime that is started with these variables. A runtime reads
/// its login only as it starts, and may then run for weeks, so this tells when the login has changed.
fn login_fingerprint(home: &Home, variables: &BTreeMap<String, Secret>) -> String {
    let config = read_or_null(&home.path().join("config.json"));
    // `gh` may keep the token itself in a keyring, but it writes this file at each login, logout and switch.
    let folder = |name: &str, below: &str| Some(PathBuf::from(variables.get(name)?.expose()).join(below));
    let gh = folder("GH_CONFIG_DIR", "").or(folder("XDG_CONFIG_HOME", "gh")).or(folder("HOME", ".config/gh"));
    let gh_changed = gh.and_then(|folder| folder.join("hosts.yml").metadata().ok()?.modified().ok());
    sha256_hex(format!("{:?}", (LOGIN_FIELDS.map(|field| &config[field]), gh_changed)))
}

fn telemetry_variables(telemetry: &OpenTelemetry) -> impl Iterator<Item = (&'static str, String)> {
    [
        ("COPILOT_OTEL_ENABLED", Some("true".to_owned())),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", telemetry.otlp_endpoint.clone()),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", telemetry.otlp_protocol.clone()),
        ("COPILOT_OTEL_FILE_EXPORTER_PATH", optional_path(&telemetry.file_path).map(|path| path.display().to_string())),
        ("COPILOT_OTEL_EXPORTER_TYPE", telemetry.exporter_type.clone()),
        ("COPILOT_OTEL_SOURCE_NAME", telemetry.source_name.clone()),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", telemetry.capture_content.map(|on| on.to_string())),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name, value?)))
}

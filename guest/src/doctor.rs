//! Turns the results of doctor's probes into findings, with a remedy for each failure.

use crate::admission::SignIn;
use crate::bindings::Stock;
pub use crate::bindings::wit::doctor::{Finding, Guest, HomeProbe, Observation, RouteProbe, RuntimeProbe};
use crate::types::ErrorCode;

const PLUGIN_ID: &str = "copilot";
const REINSTALL: &str = "Run `openclaw copilot install`, or point runtime.path at a working runtime.";

impl Guest for Stock {
    fn judge(observation: Observation) -> Vec<Finding> {
        judge(observation)
    }
}

fn judge(observation: Observation) -> Vec<Finding> {
    match observation {
        Observation::OpenclawMissing => vec![fail(
            "openclaw",
            "openclaw-missing",
            "cannot find `openclaw`, which reads the config, so the rest is checked as if there were none".to_owned(),
            "Install OpenClaw, or add its folder to PATH.",
        )],
        Observation::PluginNotLoaded(said) => {
            let remedy = "Install this release with `openclaw plugins install`, and enable it.";
            let finding = fail("plugins", "plugin-not-loaded", "OpenClaw did not run the plugin".to_owned(), remedy);
            vec![Finding { raw_error: Some(said), ..finding }]
        }
        Observation::BadConfig(why) => {
            let remedy = "Correct the file; `copilot-harness schema` lists the keys of the plugin.";
            vec![fail("config", "bad-config", why, remedy)]
        }
        Observation::Runtime(probe) => vec![runtime(probe)],
        Observation::Home(probe) => vec![home(probe)],
        Observation::Route(probe) => route(probe),
        // This is not a failure, because users install the plugin before they name it in the config.
        Observation::NothingRouted => vec![note(
            "route",
            "no model runs on copilot yet".to_owned(),
            r#"Give a model `agentRuntime: { id: "copilot" }` under agents.defaults.models."#,
        )],
        Observation::AllowList(allowed) => vec![allow_list(&allowed)],
        Observation::UnsetVariable((key, name)) => vec![fail(
            "config",
            "unset-variable",
            format!("{key} uses ${{{name}}}, which is not set"),
            &format!("Set {name} in the gateway's environment or in OpenClaw's .env file."),
        )],
        Observation::OfficialPlugin(folder) => vec![fail(
            "plugins",
            "official-plugin-installed",
            format!("@openclaw/copilot is installed in {folder}, and only one plugin can provide the copilot runtime"),
            "Install this plugin again with --force, which replaces it. If the folder stays, remove it.",
        )],
    }
}

fn runtime(probe: RuntimeProbe) -> Finding {
    let (problem, message) = match probe {
        RuntimeProbe::Answered((path, version)) if version.trim().is_empty() => {
            ("empty-version", format!("{path} reports no version"))
        }
        RuntimeProbe::Answered((path, version)) => {
            return pass("runtime", format!("Copilot runtime {version} at {path}"));
        }
        RuntimeProbe::Unusable(failure) if failure.code == ErrorCode::CopilotSdkMissing => {
            ("COPILOT_SDK_MISSING", failure.message)
        }
        RuntimeProbe::Unusable(failure) => ("runtime-incompatible", failure.message),
        RuntimeProbe::SpawnFailed(why) => ("spawn-failed", why),
        RuntimeProbe::SpawnError(why) => ("spawn-error", why),
        RuntimeProbe::NonZeroExit(why) => ("non-zero-exit", why),
        RuntimeProbe::TimedOut => ("probe-timeout", "the runtime did not say its version in time".to_owned()),
    };
    fail("runtime", problem, message, REINSTALL)
}

fn home(HomeProbe { path, write_error, has_hooks }: HomeProbe) -> Finding {
    if write_error.is_some() {
        let remedy = "Make it writable for the gateway's user, or set copilotHome.";
        Finding {
            raw_error: write_error,
            ..fail("home", "copilothome-not-writable", format!("{path} is not writable"), remedy)
        }
    } else if has_hooks {
        fail(
            "home",
            "copilothome-has-hooks",
            format!("{path}/hooks is not empty"),
            "Empty it: the runtime would run those hooks unasked.",
        )
    } else {
        pass("home", format!("{path} is writable"))
    }
}

fn route(probe: RouteProbe) -> Vec<Finding> {
    let subject = &probe.subject;
    if probe.runtime != PLUGIN_ID {
        return vec![pass("route", format!("{subject} runs on {}", probe.runtime))];
    }
    let account = match &probe.account {
        Ok(account) => account,
        Err(failure) => {
            let (problem, remedy) = match failure.code {
                ErrorCode::UnsupportedProvider => {
                    ("provider-declined", "Correct the provider, or take agentRuntime off this model.")
                }
                _ => ("bad-route", "Correct that setting."),
            };
            return vec![fail("route", problem, format!("{subject}: {}", failure.message), remedy)];
        }
    };
    let mut findings = vec![pass("route", format!("{subject} runs on copilot")), credential(&probe, account)];
    if let SignIn::Byok(_) = account.sign_in {
        findings.push(match &probe.endpoint_refusal {
            None => pass("endpoint", format!("{subject} has an endpoint that passes the address rules")),
            Some(failure) if failure.code != ErrorCode::EndpointRefused => fail(
                "endpoint",
                "endpoint-unusable",
                format!("{subject}: {}", failure.message),
                "Check the provider's baseUrl and headers, and the network.",
            ),
            Some(refusal) => {
                let remedy = "Use a public HTTPS baseUrl, or list its origin in byok.allowOrigins.";
                fail("endpoint", "endpoint-refused", format!("{subject}: {}", refusal.message), remedy)
            }
        });
    }
    findings
}

fn credential(probe: &RouteProbe, account: &crate::admission::Account) -> Finding {
    let RouteProbe { subject, profiles, .. } = probe;
    let label = &account.label;
    let hides =
        if account.hidden.is_empty() { String::new() } else { format!(", which hides {}", account.hidden.join(", ")) };
    let found = match account.sign_in {
        SignIn::LoggedIn if probe.stored_login => label.clone(),
        SignIn::LoggedIn if probe.gh_login => format!("{label}, by way of gh's login since its home stores none"),
        SignIn::LoggedIn => {
            let remedy = "Run `openclaw copilot login` or `openclaw models auth login-github-copilot`, or set COPILOT_GITHUB_TOKEN.";
            return fail(
                "auth",
                "no-auth-source",
                format!("{subject} falls to {label}, and no login is stored{hides}"),
                remedy,
            );
        }
        _ if profiles.len() > 1 => format!("{label} (OpenClaw rotates among {})", profiles.join(", ")),
        _ => label.clone(),
    };
    pass("auth", format!("{subject} uses {found}{hides}"))
}

fn allow_list(allowed: &[String]) -> Finding {
    if allowed.is_empty() || allowed.iter().any(|id| id.trim() == PLUGIN_ID) {
        return pass("plugins", "plugins.allow lets the plugin load".to_owned());
    }
    let (problem, message) = match allowed.iter().find(|id| id.contains(PLUGIN_ID) && id.contains("openclaw")) {
        Some(package) => {
            ("package-name-in-allow", format!("plugins.allow names the package {package:?}, not the plugin's id"))
        }
        None => ("plugin-not-allowed", "plugins.allow leaves the plugin out".to_owned()),
    };
    fail("plugins", problem, message, "Put \"copilot\" in plugins.allow.")
}

fn pass(check: &str, message: String) -> Finding {
    Finding { check: check.to_owned(), problem: None, message, remedy: None, raw_error: None }
}

fn note(check: &str, message: String, advice: &str) -> Finding {
    Finding { remedy: Some(advice.to_owned()), ..pass(check, message) }
}

fn fail(check: &str, problem: &str, message: String, remedy: &str) -> Finding {
    Finding { problem: Some(problem.to_owned()), ..note(check, message, remedy) }
}

//! The plugin's config. The doc lines here are the descriptions in the manifest's schema.

mod stock;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::{Context, ensure};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::secrets::Secret;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// A component file to use in place of the embedded one. Replacing the file swaps it in.
    pub component: Option<String>,
    /// The SHA-256 of the only component file that may be loaded.
    pub component_sha256: Option<String>,
    /// Your own rules for turns, tool calls, text and spending, applied in this order.
    #[serde(default)]
    pub policies: Vec<PolicyEntry>,
    /// Which tools' results count as outside text, beside OpenClaw's own marking.
    // Only the adapter knows the tools, so it alone reads this.
    pub taint: Option<TaintConfig>,
    /// The Copilot runtime.
    #[serde(default)]
    pub runtime: RuntimeConfig,
    /// A GitHub credential that outranks OpenClaw's auth profiles.
    pub auth: Option<Auth>,
    /// Where the runtime keeps its threads and login. By default each agent has its own.
    pub copilot_home: Option<String>,
    /// A GitHub Enterprise tenant, such as example.ghe.com.
    pub github_host: Option<GitHubHost>,
    /// A PEM file of certificate authorities to trust besides the system's.
    pub ca_file: Option<String>,
    /// Custom providers.
    #[serde(default)]
    pub byok: Byok,
    /// Answers the runtime's own permission requests, all at once or by kind. It enables no tool.
    pub permission_policy: Option<Permissions>,
    /// On a subscription, `long_context` gives a model its larger window, whose tokens cost more.
    pub context_tier: Option<ContextTier>,
    /// Automatic compaction.
    pub infinite_session_config: Option<InfiniteSessions>,
    /// Whether the runtime sends GitHub telemetry. Off by default.
    pub enable_session_telemetry: Option<bool>,
    /// Exports the runtime's traces to your own collector.
    pub open_telemetry: Option<OpenTelemetry>,
    /// How long the runtime may be silent before a turn fails. 10 minutes by default.
    stall_timeout_ms: Option<NonZeroU32>,
    /// How long a compaction may take. 3 minutes by default.
    compaction_timeout_ms: Option<NonZeroU32>,
    /// How long to wait for a chat that another process holds. 10 minutes by default.
    lock_timeout_ms: Option<NonZeroU32>,
    /// How many days a thread is kept after its last use. 90 by default, and 0 for no limit.
    thread_retention_days: Option<u32>,
    /// Bounds on runtime processes.
    #[serde(default)]
    pub pool: PoolConfig,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContextTier {
    #[default]
    Default,
    LongContext,
}

impl Config {
    pub fn github_host_name(&self) -> &str {
        self.github_host.as_ref().map_or("github.com", |GitHubHost(host)| host)
    }

    pub fn context_tier(&self) -> ContextTier {
        self.context_tier.unwrap_or_default()
    }

    pub fn stall_timeout(&self) -> Duration {
        Duration::from_millis(self.stall_timeout_ms.map_or(600_000, NonZeroU32::get).into())
    }

    pub fn compaction_timeout_ms(&self) -> u32 {
        self.compaction_timeout_ms.map_or(180_000, NonZeroU32::get)
    }

    pub fn lock_timeout(&self) -> Duration {
        Duration::from_millis(self.lock_timeout_ms.map_or(600_000, NonZeroU32::get).into())
    }

    /// None if threads are kept for ever.
    pub fn thread_retention(&self) -> Option<Duration> {
        let days = self.thread_retention_days.unwrap_or(90);
        (days > 0).then(|| Duration::from_hours(24 * u64::from(days)))
    }

    /// The manifest's `configSchema`.
    pub fn schema() -> schemars::Schema {
        let settings = SchemaSettings::draft07().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let mut schema = settings
            .with_transform(schemars::transform::RecursiveTransform(simplify))
            .into_generator()
            .into_root_schema_for::<Self>();
        schema.remove("title");
        if let Some(entry) = schema.pointer_mut("/properties/policies/items") {
            entry["allOf"] = stock::conditions();
        }
        schema
    }
}

/// OpenClaw's settings page draws a field only for a plain type, and knows none of Rust's number formats.
fn simplify(schema: &mut schemars::Schema) {
    schema.remove("format");
    remove_null(schema);
}

/// Takes null out of the values that a schema allows.
pub(crate) fn remove_null(schema: &mut schemars::Schema) {
    if let Some(kind) = schema.get_mut("type").filter(|kind| kind.is_array()) {
        *kind = kind[0].take();
    }
    for keyword in ["enum", "anyOf"] {
        if let Some(choices) = schema.get_mut(keyword).and_then(|choices| choices.as_array_mut()) {
            choices.retain(|choice| !choice.is_null() && choice["type"] != "null");
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PolicyEntry {
    /// A policy that ships with the plugin: budget, redact, rules or tools.
    #[serde(rename = "use")]
    pub stock: Option<String>,
    /// A policy's file. Replacing the file swaps it in.
    pub path: Option<String>,
    /// Names its counters and its audit. By default it is `use`, or the file's name without its extension.
    pub name: Option<String>,
    /// The SHA-256 of the only file that may be loaded.
    pub sha256: Option<String>,
    /// Passed to the policy.
    #[serde(default)]
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// With monitor, its decisions are recorded and have no effect.
    #[serde(default)]
    pub mode: PolicyMode,
    /// Whether the audit holds what the policy was asked, so that its decisions can be replayed.
    #[serde(default)]
    pub audit_inputs: bool,
    /// The only agents that it covers. By default it covers all.
    pub agents: Option<Vec<String>>,
    /// The models that it does not cover, as provider/id. A * stands for any text.
    #[serde(default)]
    pub except_models: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaintConfig {
    /// Further tools whose results taint a chat, such as a plugin's mail reader. A * stands for any text.
    pub outside: Option<Vec<String>>,
    /// Tools whose results never taint a chat, such as those of an MCP server for your lights.
    pub trusted: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PolicyMode {
    #[default]
    Enforce,
    Monitor,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuntimeConfig {
    /// The bundled runtime or the full copilot binary. By default it is looked for.
    pub path: Option<String>,
    /// Variables to add to the runtime's allowlisted environment. GitHub tokens are left out.
    #[serde(default)]
    pub env: BTreeMap<String, Secret>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    /// Use the login stored under the agent's home, whatever tokens exist.
    pub use_logged_in_user: Option<bool>,
    /// A GitHub token. It needs profileId and profileVersion.
    pub git_hub_token: Option<Secret>,
    /// A name for that token.
    pub profile_id: Option<String>,
    /// Its version.
    pub profile_version: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct GitHubHost(pub String);

impl TryFrom<String> for GitHubHost {
    type Error = anyhow::Error;

    fn try_from(typed: String) -> anyhow::Result<Self> {
        let typed = typed.trim();
        let url = if typed.contains("://") { typed.to_owned() } else { format!("https://{typed}") };
        let Origin(origin) = url.try_into().context("expected a host name such as example.ghe.com")?;
        origin.strip_prefix("https://").map(|host| Self(host.to_owned())).context("GitHub is reached over HTTPS only")
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Byok {
    /// Exact origins, such as `http://localhost:11434`, that need not be public HTTPS.
    #[serde(default)]
    pub allow_origins: Vec<Origin>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Origin(pub String);

impl TryFrom<String> for Origin {
    type Error = anyhow::Error;

    fn try_from(typed: String) -> anyhow::Result<Self> {
        const EXPECTED: &str = "expected an exact origin such as https://host:8443, with no path or wildcard";
        let url = Url::parse(typed.trim()).context(EXPECTED)?;
        let origin = url.origin().ascii_serialization();
        ensure!(
            matches!(url.scheme(), "http" | "https") && url.as_str() == format!("{origin}/") && !origin.contains('*'),
            EXPECTED
        );
        Ok(Self(origin))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected \"allow\", \"reject\", or one of them for each of shell, write, read, url, mcp, memory and hook"
)]
#[schemars(rename = "PermissionPolicy")]
pub enum Permissions {
    All(Verdict),
    ByKind(BTreeMap<PermissionKind, Verdict>),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[serde(alias = "approve")]
    Allow,
    #[serde(alias = "deny")]
    Reject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PermissionKind {
    Shell,
    Write,
    Read,
    Url,
    Mcp,
    Memory,
    Hook,
}

impl Permissions {
    /// Each kind of request, or `*`, and whether it is granted.
    pub fn rules(&self) -> Vec<(String, bool)> {
        let rule = |kind, verdict: &Verdict| (kind, *verdict == Verdict::Allow);
        match self {
            Self::All(verdict) => vec![rule("*".to_owned(), verdict)],
            Self::ByKind(kinds) => {
                kinds.iter().map(|(kind, verdict)| rule(format!("{kind:?}").to_lowercase(), verdict)).collect()
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct InfiniteSessions {
    /// Whether the runtime compacts by itself. On by default.
    pub enabled: Option<bool>,
    /// The share of the context window at which it starts to, in the background.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background_compaction_threshold: Option<Share>,
    /// The share at which a turn waits for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buffer_exhaustion_threshold: Option<Share>,
}

impl InfiniteSessions {
    /// The runtime compacts at its thresholds even when `enabled` is false, so these are higher than any chat can reach.
    pub const OFF: Self = Self {
        enabled: Some(false),
        background_compaction_threshold: Some(Share(1e6)),
        buffer_exhaustion_threshold: Some(Share(2e6)),
    };
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(extend("minimum" = 0, "maximum" = 1))]
pub struct Share(pub f64);

impl TryFrom<f64> for Share {
    type Error = &'static str;

    fn try_from(share: f64) -> Result<Self, Self::Error> {
        (0.0..=1.0).contains(&share).then_some(Self(share)).ok_or("expected a share between 0 and 1")
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OpenTelemetry {
    /// The collector's URL.
    pub otlp_endpoint: Option<String>,
    /// http/json or http/protobuf.
    pub otlp_protocol: Option<String>,
    /// A file to write traces to.
    pub file_path: Option<String>,
    /// otlp-http or file.
    pub exporter_type: Option<String>,
    /// The instrumentation scope's name.
    pub source_name: Option<String>,
    /// Whether traces hold prompts and replies.
    pub capture_content: Option<bool>,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PoolConfig {
    /// How long an unused runtime or attached thread is kept, unless `prewarm` keeps it ready.
    pub idle_ttl_ms: u32,
    /// Runtime processes at once.
    pub max_runtimes: NonZeroUsize,
    /// Threads that stay attached in one runtime.
    pub max_threads: NonZeroUsize,
    /// A runtime that holds more memory than this is replaced between turns.
    pub max_memory_mb: NonZeroU32,
    /// Attempts running or waiting at once.
    pub max_attempts: NonZeroUsize,
    /// Whether a gateway starts a runtime for each agent before its first turn, and keeps one ready between turns.
    pub prewarm: bool,
}

impl Default for PoolConfig {
    fn default() -> Self {
        Self {
            idle_ttl_ms: 300_000,
            max_runtimes: const { NonZeroUsize::new(8).unwrap() },
            max_threads: const { NonZeroUsize::new(64).unwrap() },
            max_memory_mb: const { NonZeroU32::new(1536).unwrap() },
            max_attempts: const { NonZeroUsize::new(256).unwrap() },
            prewarm: true,
        }
    }
}

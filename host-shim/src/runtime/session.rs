//! What the runtime is told about a thread and a message.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::config::{ContextTier, InfiniteSessions};
use crate::protocol::Image;
use crate::proxy::OpenRoute;
use crate::secrets::{Secret, quick_hash};
use crate::wit::admission::Dialect;

/// Used when the host gives none. The runtime's own prompt describes tools that are off, and lists the working directory.
const DEFAULT_SYSTEM_PROMPT: &str = "You are a helpful assistant.";

#[derive(Default)]
pub struct Session<'a> {
    pub model: &'a str,
    pub workspace: Option<PathBuf>,
    pub system_prompt: Option<&'a str>,
    /// Begins the part of the system prompt that other chats do not share.
    pub own_part: Option<&'a str>,
    /// Each tool's name, description and schema.
    pub tools: Vec<(&'a str, &'a str, &'a RawValue)>,
    pub ask_user: bool,
    pub hooks: bool,
    pub reasoning_effort: Option<&'a str>,
    /// None on BYOK.
    pub context_tier: Option<ContextTier>,
    pub compaction: InfiniteSessions,
    pub telemetry: bool,
    pub token: Option<&'a Secret>,
    pub provider: Option<Provider<'a>>,
}

pub struct Provider<'a> {
    pub route: &'a OpenRoute,
    pub dialect: Dialect,
    pub prompt_limit: Option<u32>,
    pub output_limit: Option<u32>,
    pub vision: bool,
}

/// Tells whether an attached thread has to be configured again.
#[derive(Clone, Copy, PartialEq)]
pub struct Digest {
    /// Of the system prompt and the tools.
    pub offer: u64,
    /// Of everything else.
    pub settings: u64,
}

impl Session<'_> {
    pub fn digest(&self) -> Digest {
        let tools: Vec<_> =
            self.tools.iter().map(|&(name, description, schema)| (name, description, schema.get())).collect();
        Digest { offer: quick_hash((self.system_prompt, tools)), settings: quick_hash(self.settings().to_string()) }
    }

    pub fn params(&self, thread: Uuid, resume: bool) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Tool<'a> {
            name: &'a str,
            description: &'a str,
            parameters: &'a RawValue,
            overrides_built_in_tool: bool,
            /// The host asks for any approval itself, when it runs the tool.
            skip_permission: bool,
            defer: &'static str,
        }
        #[derive(Serialize)]
        struct Params<'a> {
            #[serde(flatten)]
            settings: Value,
            tools: Vec<Tool<'a>>,
        }

        let mut settings = self.settings();
        settings["sessionId"] = json!(thread);
        let system_prompt =
            self.system_prompt.filter(|prompt| !prompt.trim().is_empty()).unwrap_or(DEFAULT_SYSTEM_PROMPT);
        settings["systemMessage"] = json!({ "mode": "replace", "content": system_prompt });
        if let Some(at) =
            self.own_part.and_then(|start| system_prompt.rfind(&format!("\n\n{start}"))).filter(|&at| at > 0)
        {
            let shared = json!({ "content": system_prompt[..at], "isStatic": true, "cacheBreakpoint": true });
            settings["systemMessage"]["contentBlocks"] = json!([shared, { "content": system_prompt[at + 2..] }]);
        }
        if resume {
            settings["continuePendingWork"] = false.into();
        }
        let tools = self.tools.iter().map(|&(name, description, parameters)| Tool {
            name,
            description,
            parameters,
            overrides_built_in_tool: true,
            skip_permission: true,
            defer: "never",
        });
        Params { settings, tools: tools.collect() }
    }

    /// The params of `session.model.switchTo` that clear a reasoning effort which a stored thread may still have. A BYOK
    /// thread needs none, because the proxy replaces whatever effort the runtime sends.
    pub fn effort_reset(&self) -> Option<Value> {
        (self.reasoning_effort.is_none() && self.provider.is_none())
            .then(|| json!({ "modelId": self.model, "reasoningEffort": null }))
    }

    /// What only `session.options.update` can set for certain.
    pub fn options(&self) -> Value {
        let mut options = json!({
            "reasoningEffort": self.reasoning_effort,
            // A stored thread keeps its tier, and a reset of its effort clears it.
            "contextTier": self.context_tier,
            "skipCustomInstructions": true,
            "customAgentsLocalOnly": true,
            "coauthorEnabled": false,
            "manageScheduleEnabled": false,
            "installedPlugins": [],
            "includedBuiltinSkills": [],
        });
        without_nulls(&mut options);
        options
    }

    fn settings(&self) -> Value {
        let available_tools = if self.ask_user { &["custom:*", "builtin:ask_user"][..] } else { &["custom:*"] };
        // A host tool that is named like a built-in's alias would switch that built-in on.
        let excluded_tools = if self.ask_user { "builtin:grep" } else { "builtin:*" };
        let mut settings = json!({
            "clientName": "openclaw",
            "model": self.model,
            "workingDirectory": self.workspace.as_deref().map(Path::to_string_lossy),
            "streaming": true,
            "reasoningEffort": self.reasoning_effort,
            "contextTier": self.context_tier,
            "infiniteSessions": self.compaction,
            "enableSessionTelemetry": self.telemetry,
            "gitHubToken": self.token.map(Secret::expose),
            "requestPermission": true,
            "requestUserInput": self.ask_user,
            "hooks": self.hooks,
            "largeOutput": { "enabled": false },

            // These keep the runtime's own tools, hooks and storage off, whatever the component says. The runtime does not
            // store them, so they go with every create and every resume.
            "availableTools": available_tools,
            "excludedTools": [excluded_tools],
            "toolFilterPrecedence": "excluded",
            "toolSearch": { "enabled": false },
            "disabledMcpServers": ["github-mcp-server"],
            "mcpOAuthTokenStorage": "in-memory",
            "enableFileHooks": false,
            "enableConfigDiscovery": false,
            "enableOnDemandInstructionDiscovery": false,
            "enableHostGitOperations": false,
            "enableSessionStore": false,
            "enableSkills": false,
            "requestExtensions": false,
            "isExperimentalMode": false,
            "customAgentsLocalOnly": true,
            "skipEmbeddingRetrieval": true,
            "embeddingCacheStorage": "in-memory",
            "memory": { "enabled": false },
        });
        if let Some(provider) = &self.provider {
            let (kind, wire_api) = match provider.dialect {
                Dialect::Completions => ("openai", Some("completions")),
                Dialect::Responses => ("openai", Some("responses")),
                Dialect::Messages => ("anthropic", None),
            };
            settings["provider"] = json!({
                "type": kind,
                "wireApi": wire_api,
                "baseUrl": provider.route.base_url(),
                "apiKey": provider.route.secret().expose(),
                "maxPromptTokens": provider.prompt_limit,
                "maxOutputTokens": provider.output_limit,
            });
            // For a model that it does not know, the runtime assumes no vision, and then one small image.
            let images = json!({
                "max_prompt_images": 100,
                "max_prompt_image_size": 32 << 20,
                "supported_media_types": ["image/jpeg", "image/png", "image/webp", "image/gif"],
            });
            settings["modelCapabilities"] = json!({
                "supports": { "vision": provider.vision, "reasoningEffort": self.reasoning_effort.map(|_| true) },
                "limits": { "vision": images },
            });
        }
        without_nulls(&mut settings);
        settings
    }
}

fn without_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().for_each(without_nulls);
    }
}

/// The params of `session.send`, without the thread's id.
pub fn user_message(text: &str, images: &[Image]) -> Value {
    let attachments: Vec<_> =
        images.iter().map(|image| json!({ "type": "blob", "data": image.data, "mimeType": image.mime_type })).collect();
    json!({ "prompt": text, "attachments": attachments })
}

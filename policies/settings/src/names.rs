//! The names in a rule, and OpenClaw's other spellings of a tool or a sender.

use serde::Deserialize;
use serde_json::Value;

use crate::texts::collect_texts;

/// OpenClaw's `group:` names. A test compares them with OpenClaw's own.
const GROUPS: [(&str, &str); 11] = [
    ("fs", "ls read write edit apply_patch"),
    ("runtime", "exec process code_execution secrets"),
    ("web", "web_search web_fetch x_search"),
    ("memory", "memory_search memory_get"),
    (
        "sessions",
        "sessions sessions_list sessions_history sessions_search conversations_list conversations_send \
         conversations_turn sessions_send sessions_spawn github_identity_status github_publish agents_wait \
         sessions_yield subagents session_status suggest_task dismiss_task",
    ),
    ("ui", "browser screen theme dashboard terminal portal canvas show_widget"),
    ("messaging", "message"),
    ("automation", "heartbeat_respond automations gateway plugins openclaw"),
    ("nodes", "nodes computer mobile_ui"),
    ("agents", "agents_list get_goal create_goal update_goal progress_card ask_user skill_workshop"),
    ("media", "view_image image_generate music_generate video_generate tts pdf"),
];
/// The tools in a group that `group:openclaw` leaves out.
const NOT_IN_OPENCLAW: &str = "ls read write edit apply_patch exec process canvas";

const TOOL_ALIASES: [(&str, &str); 4] =
    [("bash", "exec"), ("apply-patch", "apply_patch"), ("cron", "automations"), ("update_plan", "progress_card")];
const CHANNEL_ALIASES: [(&str, &str); 6] = [
    ("tg", "telegram"),
    ("imsg", "imessage"),
    ("teams", "msteams"),
    ("gchat", "googlechat"),
    ("google-chat", "googlechat"),
    ("lark", "feishu"),
];

/// One name or a list of them, in lower case. A `*` in a name stands for any text.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Names(pub Vec<String>);

impl TryFrom<Value> for Names {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let mut names = Vec::new();
        collect_texts(&value, false, &mut names);
        if names.is_empty() || value.is_object() {
            return Err("expected a name or a list of names");
        }
        Ok(names.iter().map(String::as_str).collect())
    }
}

impl<'a> FromIterator<&'a str> for Names {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        Self(names.into_iter().map(|name| name.trim().to_lowercase()).collect())
    }
}

impl Names {
    pub fn include(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.0.iter().any(|glob| glob_matches(glob, &name))
    }

    /// Takes a sender as `ownerAllowFrom` and `toolsBySender` spell one, with or without the channel.
    pub fn include_sender(&self, channel: &str, id: &str) -> bool {
        let (channel, id) = (channel.to_lowercase(), id.to_lowercase());
        self.0.iter().any(|spelt| glob_matches(spelt, &id) || glob_matches(bare_id(spelt, &channel), &id))
    }

    /// A sender chooses their own name, so policies are not told it, and a rule on one would never hold.
    pub fn check_senders(&self) -> Result<(), &'static str> {
        let is_name = |spelt: &String| {
            let last = spelt.rsplit(':').next().unwrap_or_default();
            last.starts_with('@') || spelt.starts_with("name:") || spelt.starts_with("username:")
        };
        if self.0.iter().any(is_name) {
            Err("`sender` takes an id, such as telegram:5003, and not a name")
        } else {
            Ok(())
        }
    }
}

fn bare_id<'a>(spelt: &'a str, channel: &str) -> &'a str {
    let id = match spelt.strip_prefix("channel:").unwrap_or(spelt).split_once(':') {
        Some((named, id)) if resolve(&CHANNEL_ALIASES, named.trim()) == channel => id.trim(),
        _ => spelt,
    };
    let mention = || id.strip_prefix("<@")?.trim_start_matches('!').strip_suffix('>');
    ["id:", "user:", "e164:"].iter().find_map(|kind| id.strip_prefix(kind)).or_else(mention).unwrap_or(id).trim()
}

/// Tools, by name, alias or group.
#[derive(Deserialize)]
#[serde(try_from = "Names")]
pub struct Tools(Names);

impl TryFrom<Names> for Tools {
    type Error = String;

    fn try_from(names: Names) -> Result<Self, String> {
        let known = || GROUPS.iter().map(|&(group, _)| group).chain(["openclaw", "plugins"]);
        let mut groups = names.0.iter().filter_map(|name| name.strip_prefix("group:"));
        match groups.find(|&group| known().all(|known| known != group)) {
            Some(group) => {
                Err(format!("unknown group `{group}`, expected one of {}", known().collect::<Vec<_>>().join(", ")))
            }
            None => Ok(Self(names)),
        }
    }
}

impl Tools {
    pub fn include(&self, tool: &str) -> bool {
        let given = tool.to_lowercase();
        let tool = resolve(&TOOL_ALIASES, &given);
        let is_in = |tools: &str| tools.split(' ').any(|listed| listed == tool);
        let is_in_a_group = || GROUPS.iter().any(|(_, tools)| is_in(tools));
        self.0.0.iter().any(|name| match (name.as_str(), name.strip_prefix("group:")) {
            (_, Some("openclaw")) => is_in_a_group() && !is_in(NOT_IN_OPENCLAW),
            (_, Some("plugins")) => !is_in_a_group() || tool == "canvas",
            (_, Some(named)) => GROUPS.iter().any(|&(group, tools)| group == named && is_in(tools)),
            // An MCP tool is named `server__tool`.
            ("bundle-mcp", _) => tool.contains("__"),
            (glob, _) => glob_matches(resolve(&TOOL_ALIASES, glob), tool) || glob_matches(glob, &given),
        })
    }
}

/// OpenClaw's own tools, and its other names for them.
pub fn core_tools() -> impl Iterator<Item = &'static str> {
    GROUPS.iter().flat_map(|(_, tools)| tools.split(' ')).chain(TOOL_ALIASES.map(|(alias, _)| alias))
}

fn resolve<'a>(aliases: &[(&str, &'a str)], name: &'a str) -> &'a str {
    aliases.iter().find(|&&(alias, _)| alias == name).map_or(name, |&(_, resolved)| resolved)
}

pub fn glob_matches(glob: &str, name: &str) -> bool {
    wildmatch::WildMatchPattern::<'*', '\0'>::new(glob).matches(name)
}

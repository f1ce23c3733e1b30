use std::sync::OnceLock;

use copilot::policy::host;
use exports::copilot::policy::calls::{self, Verdict};
use exports::copilot::policy::setup;
use serde::Deserialize;
use serde_json::Value;

wit_bindgen::generate!({ generate_all });

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    forbid: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { forbid: vec!["rm -rf".to_owned()] }
    }
}

static SETTINGS: OnceLock<Settings> = OnceLock::new();

struct Rules;

impl setup::Guest for Rules {
    fn configure(settings: String) -> Result<(), String> {
        // This target has no stderr, so a panic's message goes out as a note.
        std::panic::set_hook(Box::new(|panic| host::note(&panic.to_string())));
        let settings = serde_json::from_str(&settings).map_err(|error| error.to_string())?;
        SETTINGS.get_or_init(|| settings);
        Ok(())
    }
}

impl calls::Guest for Rules {
    fn check(tool: String, arguments: String) -> Verdict {
        if tool != "exec" {
            return Verdict::Allow;
        }
        let arguments: Value = serde_json::from_str(&arguments).expect("the arguments are JSON");
        let command = arguments["command"].as_str().unwrap_or_default();
        let settings = SETTINGS.get().expect("the host calls `configure` first");
        match settings.forbid.iter().find(|text| command.contains(*text)) {
            Some(found) => Verdict::Deny(format!("Commands with {found} are not allowed.")),
            None if host::fact("chat-type").as_deref() == Some("group") => Verdict::Ask(format!("Run {command}?")),
            None => Verdict::Allow,
        }
    }
}

export!(Rules);

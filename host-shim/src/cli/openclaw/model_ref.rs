//! A model's name as a user writes it: `provider/id`, a bare id or an alias, with or without `@profile`.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

use super::{Agent, OpenClawConfig, model};
use crate::cli::value::{fields, items, text};

#[derive(Clone)]
pub struct ModelRef {
    /// In lower case. It is empty if the name has none.
    pub provider: String,
    pub id: String,
    /// The auth profile that the name asks for.
    pub profile: Option<String>,
}

impl ModelRef {
    pub fn subscription() -> Self {
        Self::parse("github-copilot/auto")
    }

    fn parse(name: &str) -> Self {
        let (provider, id) = name.split_once('/').unwrap_or(("", name));
        Self { provider: provider.trim().to_ascii_lowercase(), id: id.trim().to_owned(), profile: None }
    }

    /// Gives a bare id this provider.
    pub fn or_provider(self, provider: &str) -> Self {
        if self.provider.is_empty() { Self { provider: provider.to_owned(), ..self } } else { self }
    }
}

impl fmt::Display for ModelRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slash = if self.provider.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.provider, self.id)
    }
}

impl OpenClawConfig {
    /// The model that `name` stands for, or else the agent's own.
    pub fn choose_model(&self, agent: &Agent, name: Option<&str>) -> ModelRef {
        let resolve = |name| {
            let model = self.parse_model(agent, name);
            // OpenClaw infers no provider for a bare id that has a profile.
            let provider = self.sole_provider_of(agent, &model.id).filter(|_| model.profile.is_none());
            model.or_provider(&provider.unwrap_or_default())
        };
        let primary = self.primary_at(agent, "/model").map_or_else(ModelRef::subscription, resolve);
        match name {
            Some(name) => resolve(name).or_provider(&primary.provider),
            None => primary,
        }
    }

    /// The name in the agent's setting at `pointer`, or else in the shared one. Either may be a name with fallbacks.
    pub fn primary_at<'a>(&'a self, agent: &'a Agent, pointer: &str) -> Option<&'a str> {
        let mut choices = self.scopes(agent).into_iter().filter_map(|scope| scope.pointer(pointer));
        choices.find_map(|choice| choice.as_str().or(choice["primary"].as_str()))
    }

    /// Splits off the profile, and resolves `alias` or `provider/alias` unless the provider lists a model of that id.
    /// A bare id is left without a provider.
    pub fn parse_model(&self, agent: &Agent, name: &str) -> ModelRef {
        let (name, profile) = split_profile(name.trim());
        let typed = ModelRef::parse(name);
        let is_listed = !model::listed(self.provider(&typed.provider).1, &typed.id).is_null();
        // The last entry with the alias wins, and an agent's entries come after the shared ones.
        let entries = self.scopes(agent).into_iter().rev().flat_map(|scope| fields(&scope["models"]));
        let aliased = entries.filter_map(|(key, entry)| {
            let (target, alias) = (ModelRef::parse(key), entry["alias"].as_str()?.trim());
            let is_qualified = target.provider == typed.provider && alias.eq_ignore_ascii_case(&typed.id);
            (alias.eq_ignore_ascii_case(name) || is_qualified).then_some(target)
        });
        let aliased = aliased.last().filter(|_| !is_listed);
        ModelRef { profile: profile.map(str::to_owned), ..aliased.unwrap_or(typed) }
    }

    /// The provider of a model with this id, if the config has exactly one. An agent's own entries outrank the rest,
    /// and the exact spelling outranks another letter case.
    fn sole_provider_of(&self, agent: &Agent, id: &str) -> Option<String> {
        let keyed = |scope: &Value| fields(&scope["models"]).map(|(key, _)| ModelRef::parse(key)).collect::<Vec<_>>();
        let [own, mut shared] = self.scopes(agent).map(keyed);
        for (provider, settings) in fields(&self.root["models"]["providers"]) {
            let name = |model: &Value| format!("{provider}/{}", text(&model["id"]));
            shared.extend(items(&settings["models"]).map(|model| ModelRef::parse(&name(model))));
        }
        let comparisons: [fn(&str, &str) -> bool; 2] = [str::eq, str::eq_ignore_ascii_case];
        let mut matches = [&own, &shared].into_iter().flat_map(|models| {
            comparisons.map(|is_same| {
                let found = models.iter().filter(|model| !model.provider.is_empty() && is_same(&model.id, id));
                found.map(|model| &model.provider).collect::<BTreeSet<_>>()
            })
        });
        let mut providers = matches.find(|providers| !providers.is_empty())?;
        providers.pop_first().filter(|_| providers.is_empty()).cloned()
    }
}

/// The profile follows the first `@` after the last `/`, except that `@20250101` and then `@q4_0` or `@8bit` belong to
/// the id.
fn split_profile(name: &str) -> (&str, Option<&str>) {
    let last_segment = name.rfind('/').map_or(0, |slash| slash + 1);
    let mut signs = name.match_indices('@').map(|(at, _)| at).filter(|&at| at >= last_segment).peekable();
    let suffix = |at: usize| name[at + 1..].split('@').next().unwrap_or_default().to_ascii_lowercase();
    signs.next_if(|&at| suffix(at).len() == 8 && is_number(&suffix(at)));
    signs.next_if(|&at| is_quantization(&suffix(at)));
    match signs.next().map(|at| (name[..at].trim(), name[at + 1..].trim())) {
        Some((model, profile)) if !model.is_empty() && !profile.is_empty() => (model, Some(profile)),
        _ => (name, None),
    }
}

fn is_quantization(suffix: &str) -> bool {
    let mut parts = suffix.split('_');
    let bits = parts.next().and_then(|first| first.strip_prefix("iq").or(first.strip_prefix('q')));
    let is_word = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
    (bits.is_some_and(is_number) && parts.all(is_word)) || suffix.strip_suffix("bit").is_some_and(is_number)
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_digit())
}

//! What the policies of a turn do to text.

use std::borrow::Cow;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use tokio::task::block_in_place;

use super::Chain;
use crate::component::policy::{Export, Input, Outcome, Place};
use crate::failure::{ErrorCode, Result};
use crate::json::for_each_string;
use crate::policy::link::Link;
use crate::policy::{Vault, VaultContents, messages};
use crate::protocol::ToolCall;
use crate::secrets::sha256_hex;

impl Chain {
    pub fn reads_text(&self) -> bool {
        self.answers(Export::Rewrite)
    }

    /// Whether a policy that reads text is enforced.
    pub fn changes_text(&self) -> bool {
        self.rewriters().next().is_some()
    }

    /// A digest of the names, settings and files of the policies that change text, if any do. A thread that was filled
    /// under other ones may hold what these would take out.
    pub fn text_digest(&self) -> Option<String> {
        let describe = |Link { policy, runner, .. }: &Link| {
            // A stock policy's digest changes with every build, and an upgrade must not cost each chat its thread.
            let file = if policy.is_stock() { "" } else { &runner.program.sha256 };
            format!("{}\n{}\n{file}", policy.name, policy.settings)
        };
        let rules: String = self.rewriters().map(describe).collect();
        (!rules.is_empty()).then(|| sha256_hex(rules)[..16].to_owned())
    }

    /// Whether a policy hides values, or may ask what the owner has typed.
    pub fn needs_vault(&self) -> bool {
        self.sealer().is_some() || self.answers(Export::Amend) || self.answers(Export::Check)
    }

    pub fn open_vault(&self, contents: VaultContents) {
        *self.vault.lock() = Vault::open(contents, self.sealer().and_then(|_| self.text_digest()));
    }

    /// After an error the text must not be used.
    pub fn rewrite<'t>(&mut self, place: Place, text: &'t str) -> Result<Cow<'t, str>> {
        if self.sealer().is_none() {
            return self.ask_to_rewrite(place, text.into());
        }
        if matches!(place, Place::Reply | Place::Reasoning) {
            return self.rewrite_outgoing(place, text, Vault::reveal);
        }
        let text = self.ask_to_rewrite(place, text.into())?;
        let mut vault = self.vault.lock();
        let text = then(text, |text| vault.seal_known(text));
        Ok(if matches!(place, Place::ToolResult) { then(text, |text| vault.shield(text)) } else { text })
    }

    /// Rewrites the texts and the calls' arguments in a message's content, and says whether any changed. This comes
    /// before the content is quoted or cut, which could leave a policy half of what it looks for.
    pub fn rewrite_content(&mut self, place: Place, content: &mut Value) -> Result<bool> {
        let mut changed = false;
        for part in messages::blocks(content).iter_mut().flat_map(readable_parts) {
            // Arguments go as JSON, because a value may be a secret only by its name.
            let json = (!part.is_string()).then(|| part.to_string());
            if let Cow::Owned(text) = self.rewrite(place, json.as_deref().or(part.as_str()).unwrap_or_default())? {
                *part = json.and_then(|_| serde_json::from_str(&text).ok()).unwrap_or(text.into());
                changed = true;
            }
        }
        Ok(changed)
    }

    /// As [`Self::rewrite_content`]. The vault also learns which file the hidden values came from.
    pub fn rewrite_result(&mut self, call: &ToolCall, content: &mut Value) -> Result<bool> {
        let changed = self.rewrite_content(Place::ToolResult, content)?;
        if changed && self.sealer().is_some() {
            self.note_result(call, content);
        }
        Ok(changed)
    }

    /// Has the vault learn the values in a result that only a script reads, so that it cannot pass a secret on.
    pub fn learn_result(&mut self, call: &ToolCall, mut content: Value) -> Result<()> {
        for part in messages::blocks(&mut content).iter_mut().flat_map(readable_parts) {
            if let Value::String(text) = part {
                *text = self.ask_some_to_rewrite(Link::seals, Place::ToolResult, text.as_str().into())?.into_owned();
            }
        }
        self.note_result(call, &mut content);
        Ok(())
    }

    /// Rewrites a message that a tool would send, as a reply is. Gives the new arguments if any text changed. The known
    /// values stay, since the call has been allowed with them.
    pub fn rewrite_message(&mut self, tool: &str, arguments: &RawValue) -> Result<Option<Box<RawValue>>> {
        if !self.reads_text() || !messages::is_sent_by(tool) {
            return Ok(None);
        }
        let unreadable = |error| ErrorCode::InvalidRequest.because(format_args!("a message cannot be read: {error}"));
        let mut arguments = crate::json::parse(arguments.get()).map_err(unreadable)?;
        let mut changed = false;
        for text in messages::texts(&mut arguments) {
            let lines = text.split_inclusive('\n').map(|line| match self.sealer() {
                Some(_) => self.rewrite_outgoing(Place::Reply, line, Vault::unseal),
                None => self.rewrite(Place::Reply, line),
            });
            let rewritten = lines.collect::<Result<String>>()?;
            changed |= std::mem::replace(text, rewritten) != *text;
        }
        changed.then(|| to_raw_value(&arguments).map_err(|error| unreadable(error.to_string()))).transpose()
    }

    /// Gives a call's arguments the values that the transcript may hold.
    pub fn reveal_arguments(&self, arguments: &mut Value) {
        if self.sealer().is_some() {
            let vault = self.vault.lock();
            for_each_string(arguments, &mut |text| *text = vault.reveal_open(text).into_owned());
        }
    }

    /// The first enforced policy that hides values. What the vault decides is recorded under its name.
    pub(super) fn sealer(&self) -> Option<usize> {
        self.links.iter().position(Link::seals)
    }

    fn note_result(&self, ToolCall { name, args, .. }: &ToolCall, content: &mut Value) {
        let (arguments, mut vault) = (serde_json::from_str(args.get()).unwrap_or_default(), self.vault.lock());
        for part in messages::blocks(content).iter_mut().flat_map(readable_parts) {
            vault.note_result(part.as_str().unwrap_or_default(), &arguments, &self.surroundings(name));
        }
    }

    /// The policies get known values as placeholders, or they would hide what has just been restored.
    fn rewrite_outgoing<'t>(
        &mut self,
        place: Place,
        text: &'t str,
        restore: for<'a> fn(&Vault, &'a str) -> Cow<'a, str>,
    ) -> Result<Cow<'t, str>> {
        let sealed = self.vault.lock().seal_known(text);
        let rewritten = self.ask_to_rewrite(place, sealed)?;
        Ok(then(rewritten, |text| restore(&self.vault.lock(), text)))
    }

    fn ask_to_rewrite<'t>(&mut self, place: Place, text: Cow<'t, str>) -> Result<Cow<'t, str>> {
        self.ask_some_to_rewrite(|_| true, place, text)
    }

    /// Each policy gets the text as the one before left it.
    fn ask_some_to_rewrite<'t>(
        &mut self,
        is_asked: fn(&Link) -> bool,
        place: Place,
        mut text: Cow<'t, str>,
    ) -> Result<Cow<'t, str>> {
        if text.is_empty() || !self.reads_text() {
            return Ok(text);
        }
        block_in_place(|| {
            for index in 0..self.links.len() {
                if !self.links[index].answers(Export::Rewrite) || !is_asked(&self.links[index]) {
                    continue;
                }
                match self.links[index].decide(&Input::Rewrite { place, text: Cow::Borrowed(&text) }, &self.redactor) {
                    Outcome::Allow => {}
                    Outcome::Rewrite { text: new } => text = new.into(),
                    fault => {
                        self.end_turn_on(index, fault);
                        return self.unless_refused(Cow::default());
                    }
                }
            }
            Ok(text)
        })
    }

    fn rewriters(&self) -> impl Iterator<Item = &Link> {
        self.links.iter().filter(|link| link.is_enforced() && link.answers(Export::Rewrite))
    }
}

/// Applies a further change, and keeps borrowing the first text if there has been none.
fn then<'t>(text: Cow<'t, str>, change: impl FnOnce(&str) -> Cow<str>) -> Cow<'t, str> {
    if let Cow::Owned(changed) = change(&text) { changed.into() } else { text }
}

/// The parts of a block that a model can be shown as text.
fn readable_parts(block: &mut Value) -> Vec<&mut Value> {
    match block {
        Value::Object(fields) => {
            let readable = fields.iter_mut().filter(|(name, _)| matches!(name.as_str(), "text" | "arguments"));
            readable.map(|(_, part)| part).collect()
        }
        Value::String(_) => vec![block],
        _ => Vec::new(),
    }
}

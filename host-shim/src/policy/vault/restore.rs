//! Puts the values back in a call's arguments, where that is safe.

use std::collections::BTreeSet;
use std::path::Path;

use policy_recipients::names_recipients;
use serde_json::Value;

use super::destination::Destination;
use super::placeholder::{self, Placeholder};
use super::{MAX_REMEMBERED, Vault};
use crate::secrets::sha256_hex;

pub struct Surroundings<'a> {
    pub tool: &'a str,
    pub workspace: &'a Path,
    /// Some channels know a sender by their phone number, and an answer may go to it.
    pub sender: Option<String>,
}

pub struct Restored {
    pub is_changed: bool,
    /// What a person must approve first.
    pub question: Option<String>,
}

struct Restorer<'a> {
    vault: &'a Vault,
    surroundings: &'a Surroundings<'a>,
    destination: Destination,
    is_changed: bool,
    /// The kinds that would leave without the owner having asked for it.
    leaving: BTreeSet<String>,
}

impl Vault {
    /// The error is why the call may not run. A known value counts as its placeholder, since a script can pass one on.
    pub fn restore(&self, arguments: &mut Value, surroundings: &Surroundings) -> Result<Restored, String> {
        let destination = Destination::of(surroundings.tool, arguments, surroundings.workspace);
        let mut restorer =
            Restorer { vault: self, surroundings, destination, is_changed: false, leaving: BTreeSet::new() };
        restorer.visit(arguments, false)?;
        let (kinds, tool) = (Vec::from_iter(restorer.leaving).join(", "), surroundings.tool);
        let question = format!("May {tool} be given data that is hidden from the model ({kinds})?");
        Ok(Restored { is_changed: restorer.is_changed, question: (!kinds.is_empty()).then_some(question) })
    }

    /// Notes the lines of a file that `read` has shown, so that they can go back into it.
    pub fn note_result(&mut self, text: &str, arguments: &Value, Surroundings { tool, workspace, .. }: &Surroundings) {
        let ("read", Destination::File(Some(file))) = (*tool, Destination::of(tool, arguments, workspace)) else {
            return;
        };
        let needs_origin = |found: Placeholder| !placeholder::is_open(found.kind) || found.is_in_url;
        for line in text.lines().filter(|line| placeholder::all_in(line).any(needs_origin)) {
            let digest = self.line_digest(&file, line);
            self.is_changed |= self.contents.lines.len() < MAX_REMEMBERED && self.contents.lines.insert(digest);
        }
    }

    fn line_digest(&self, file: &Path, line: &str) -> String {
        sha256_hex(format!("{}\n{}", file.display(), self.unseal(line).trim()))[..32].to_owned()
    }

    fn is_typed(&self, value: &str) -> bool {
        self.contents.typed.contains(value) || self.contents.typed.iter().any(|typed| typed.eq_ignore_ascii_case(value))
    }
}

impl Restorer<'_> {
    fn visit(&mut self, value: &mut Value, is_recipient: bool) -> Result<(), String> {
        match value {
            Value::String(text) => {
                let sealed = self.vault.seal_known(text);
                sealed.lines().try_for_each(|line| self.judge(line, is_recipient))?;
                let restored = self.vault.unseal(&sealed).into_owned();
                self.is_changed |= std::mem::replace(text, restored) != *text;
                Ok(())
            }
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.visit(item, is_recipient)),
            Value::Object(fields) => fields.iter_mut().try_for_each(|(name, field)| {
                self.judge(&self.vault.seal_known(name), false)?;
                self.visit(field, is_recipient || names_recipients(name))
            }),
            Value::Null | Value::Bool(_) | Value::Number(_) => Ok(()),
        }
    }

    fn judge(&mut self, line: &str, is_recipient: bool) -> Result<(), String> {
        let Self { vault, surroundings: Surroundings { tool, workspace, sender }, .. } = *self;
        let is_for_reader = matches!(self.destination, Destination::Reader);
        let file = self.destination.follow(line, workspace);
        let mut placeholders = placeholder::all_in(line).peekable();
        let is_as_it_was = placeholders.peek().is_some()
            && file.is_some_and(|(file, line)| vault.contents.lines.contains(&vault.line_digest(file, line)));
        let stays_here = is_for_reader || file.is_some_and(|(file, _)| file.starts_with(workspace));

        for Placeholder { span, kind, is_in_url } in placeholders {
            let written = &line[span.clone()];
            let Some(sealed) = vault.get(written) else {
                return Err(format!(
                    "This call was not run: {written} stands for no value in this chat. Copy a placeholder exactly, or \
                     read its source again."
                ));
            };
            if is_as_it_was {
                continue;
            }
            if !placeholder::is_open(kind) {
                return Err(format!(
                    "This call was not run: {written} can only go back into the file that you read it from, on a line \
                     that is otherwise unchanged. If the task needs the value elsewhere, ask the user to do that step."
                ));
            }
            let is_whole = line[..span.start].trim_end().chars().last().is_none_or(|before| ",;<:".contains(before))
                && line[span.end..].trim_start().chars().next().is_none_or(|after| ",;>".contains(after));
            let is_wanted = || vault.is_typed(&sealed.value) || sender.as_ref() == Some(&sealed.value);
            let is_addressee = is_recipient && is_whole && ["email", "phone"].contains(&kind) && *tool != "exec";
            if is_in_url || !(stays_here || is_addressee && is_wanted()) {
                self.leaving.insert(kind.to_owned());
            }
        }
        Ok(())
    }
}

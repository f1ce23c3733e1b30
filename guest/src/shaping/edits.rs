//! A builder for the paths and edits of `wit/shaping.wit`.

use serde_json::Value;

use super::{Change, Edit, Separator, Step, Transfer};
use crate::content;

/// A path that starts at the document's root, or at the value that an edit applies to.
#[derive(Clone, Default)]
pub struct Path(Vec<Step>);

/// Parses field names separated by dots, where `*` selects each item of a list. `at("")` selects the starting value.
pub fn at(dotted: &str) -> Path {
    Path::default().then(dotted)
}

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

impl Path {
    pub fn then(&self, dotted: &str) -> Self {
        let steps = dotted.split_terminator('.').map(|name| match name {
            "*" => Step::Each,
            name => Step::Field(name.to_owned()),
        });
        Self(self.0.iter().cloned().chain(steps).collect())
    }

    pub fn having(&self, field: &str, values: &[&str]) -> Self {
        self.step(Step::Having((field.to_owned(), owned(values))))
    }

    pub fn holding(&self, field: &str) -> Self {
        self.step(Step::Holding(field.to_owned()))
    }

    pub fn lacking(&self, field: &str) -> Self {
        self.step(Step::Lacking(field.to_owned()))
    }

    pub fn last(&self) -> Self {
        self.step(Step::Last)
    }

    pub fn subschemas(&self) -> Self {
        self.step(Step::Subschemas)
    }

    pub fn keep(&self, fields: &[&str]) -> Edit {
        self.change(Change::Keep(owned(fields)))
    }

    pub fn remove(&self, fields: &[&str]) -> Edit {
        self.change(Change::Remove(owned(fields)))
    }

    pub fn assign(&self, fields: impl Into<Value>) -> Edit {
        self.change(Change::Assign(fields.into().to_string()))
    }

    /// Both `source` and the dotted `target` are relative to this path.
    pub fn transfer(&self, source: Self, target: &str) -> Edit {
        let target = target.split('.').map(str::to_owned).collect();
        self.change(Change::Transfer(Transfer { source: source.0, target }))
    }

    pub fn separate(&self, after: Self, before: Self, item: &Value) -> Edit {
        self.change(Change::Separate(Separator { after: after.0, before: before.0, item: item.to_string() }))
    }

    pub fn change(&self, change: Change) -> Edit {
        Edit { at: self.0.clone(), change }
    }

    /// Removes the keywords listed in `unsupported` from the JSON Schemas at this path.
    pub(super) fn without_keywords(&self, unsupported: &Value) -> Option<Edit> {
        let keywords = content::strings(unsupported);
        (!keywords.is_empty()).then(|| self.subschemas().remove(&keywords))
    }

    fn step(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl From<Path> for Vec<Step> {
    fn from(path: Path) -> Self {
        path.0
    }
}

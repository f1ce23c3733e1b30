//! The guest's rules for one attempt's model calls, checked once and ready to apply.

use std::time::Duration;

use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};

use super::edits::{Edits, Path, at_most, literal};
use super::errors::ErrorRules;
use crate::failure::{Failure, Result, violation};
use crate::wit::byok::OutputLimit;
use crate::wit::shaping::{self as wit, Change, Edit};

const MAX_HEADERS: usize = 64;
const MAX_MARKS: usize = 64;

/// Finds the tool calls that are written in a reply's text, and returns the name and arguments of each.
type CallFinder = dyn Fn(&str) -> Result<Vec<(String, String)>> + Send + Sync;

#[derive(Default)]
pub struct Rules {
    pub(super) request: Edits,
    /// The names of the runtime's headers to forward. None forwards all of them.
    kept_headers: Option<Vec<String>>,
    added_headers: HeaderMap,
    pub(super) events: StreamRules,
    pub(super) errors: ErrorRules,
    pub(super) timeout: Option<Duration>,
}

#[derive(Default)]
pub struct StreamRules {
    pub edits: Edits,
    pub calls: Option<Path>,
    pub call_marks: Vec<String>,
    pub call_finder: Option<Box<CallFinder>>,
    pub recollect: Option<Recollection>,
    /// Matches the event that completes a reply. With None, every stream counts as complete.
    pub complete: Option<Path>,
    pub closing: Option<Value>,
}

pub struct Recollection {
    pub item: Path,
    pub holder: Path,
    pub field: String,
}

impl Rules {
    /// Rules that change nothing but the output limit.
    pub(super) fn limiting(limit: Option<&OutputLimit>) -> Result<Self> {
        let changes = limit.into_iter().flat_map(|OutputLimit { field, tokens }| {
            let others = Change::Remove(vec!["max_tokens".to_owned(), "max_completion_tokens".to_owned()]);
            [others, Change::Assign(json!({ field: tokens }).to_string())]
        });
        let edits: Vec<_> = changes.map(|change| Edit { at: Vec::new(), change }).collect();
        Ok(Self { request: edits.try_into()?, ..Self::default() })
    }

    pub fn finding_calls(
        mut self,
        find: impl Fn(&str) -> Result<Vec<(String, String)>> + Send + Sync + 'static,
    ) -> Self {
        self.events.call_finder = Some(Box::new(find));
        self
    }

    pub(super) fn headers(&self, from_runtime: HeaderMap) -> HeaderMap {
        let is_kept =
            |name: &HeaderName| self.kept_headers.as_ref().is_none_or(|kept| kept.iter().any(|it| name == it.as_str()));
        let kept = from_runtime.iter().filter(|(name, _)| is_kept(name));
        let mut headers: HeaderMap = kept.map(|(name, value)| (name.clone(), value.clone())).collect();
        headers.extend(self.added_headers.clone());
        headers
    }
}

impl TryFrom<wit::Rules> for Rules {
    type Error = Failure;

    fn try_from(wit::Rules { request, events, errors, timeout_ms }: wit::Rules) -> Result<Self> {
        let header = |(name, value)| {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            parsed.ok_or_else(|| violation("gave a header that HTTP cannot carry"))
        };
        let added: Vec<(String, String)> = at_most(MAX_HEADERS, "headers", request.add_headers)?;
        Ok(Self {
            request: request.edits.try_into()?,
            kept_headers: Some(at_most(MAX_HEADERS, "headers", request.keep_headers)?),
            added_headers: added.into_iter().map(header).collect::<Result<_>>()?,
            events: events.try_into()?,
            errors: errors.try_into()?,
            timeout: timeout_ms.map(|ms| Duration::from_millis(ms.into())),
        })
    }
}

impl TryFrom<wit::StreamRules> for StreamRules {
    type Error = Failure;

    fn try_from(
        wit::StreamRules { edits, calls, call_marks, recollect, complete, closing }: wit::StreamRules,
    ) -> Result<Self> {
        let recollection = |wit::Recollection { item, holder, field }| -> Result<_> {
            Ok(Recollection { item: item.try_into()?, holder: holder.try_into()?, field })
        };
        Ok(Self {
            edits: edits.try_into()?,
            calls: calls.map(Path::try_from).transpose()?,
            call_marks: at_most(MAX_MARKS, "marks", call_marks)?,
            call_finder: None,
            recollect: recollect.map(recollection).transpose()?,
            complete: Some(complete.try_into()?),
            closing: closing.as_deref().map(literal).transpose()?,
        })
    }
}

//! Decides how a chat continues after a refused turn. A provider does not say which message it refused, so each further
//! refusal drops more of the chat's history.

use serde_json::Value;

use super::binding::Refusals;
use super::withheld::{digest, identifiers};
use crate::bindings::wit::chat::{Ending, Message};
use crate::content;
use crate::errors::ErrorText;
use crate::types::{ErrorCode, Failure};

/// The limit on `left_out` and on `suspects`. The oldest entries are dropped first.
const MAX_LEFT_OUT: usize = 128;
/// The recap's size if a compaction overflows before any turn has, so that no estimate exists.
const DEFAULT_RECAP_BYTES: u32 = 8_000;

const BAD_IMAGE: &[&str] = &["image", " vision", "multimodal", "multi-modal", "media type", "图片", "图像"];

pub struct EndedTurn<'a> {
    pub failure: Option<&'a Failure>,
    /// The content of the user's message.
    pub prompt: &'a Value,
    pub replied: bool,
    /// The messages that were in no successful model call. They are the transcript's entries from the model's last
    /// reply on or, if it did not reply, the last messages of the recap and the prompt.
    pub unanswered: &'a [Message],
    /// The key of the last reply before this turn.
    pub earlier_reply: Option<String>,
    /// Whether the previous turn ran with other settings, as when the host falls back to another model.
    pub settings_changed: bool,
    /// The size of a recap that would fit, in case the provider found the last model call too long.
    pub recap_bytes: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum RefusalKind {
    Size,
    Content,
    Image,
    /// The provider rejected the request with unknown wording, so the cause may be a setting and not a message.
    Unknown,
}

impl RefusalKind {
    fn of(failure: &Failure) -> Option<Self> {
        let text = ErrorText::new(&failure.message);
        match (failure.code, failure.status) {
            (ErrorCode::ContextOverflow, _) => Some(Self::Size),
            (ErrorCode::ContentFiltered, _) => Some(Self::Content),
            (ErrorCode::ProviderError, None | Some(..=500)) if text.contains_any(BAD_IMAGE) => Some(Self::Image),
            (ErrorCode::ProviderError, Some(400 | 415 | 422 | 451)) => Some(Self::Unknown),
            _ => None,
        }
    }

    fn reason(self) -> String {
        let what = match self {
            Self::Size => "the conversation was too long for the model",
            Self::Content => "the provider's content filter refused part of the conversation",
            Self::Image => "the provider refused an image in the conversation",
            Self::Unknown => "the provider kept refusing the conversation",
        };
        format!("refused: {what}")
    }
}

pub fn after_turn(mut refusals: Refusals, turn: &EndedTurn) -> Refusals {
    let had_fresh_thread = refusals.fresh_thread.take().is_some() || turn.settings_changed;
    refusals.held &= !had_fresh_thread;
    if turn.replied {
        refusals = Refusals { streak: 0, held: false, recap_bytes: None, suspects: Vec::new(), ..refusals };
    }
    let Some(kind) = turn.failure.and_then(RefusalKind::of) else { return refusals };

    let is_fallback = turn.settings_changed && digest(turn.prompt).is_some_and(|it| refusals.suspects.contains(&it));
    refusals.streak = refusals.streak.saturating_add(u32::from(!is_fallback));
    // A turn without a reply is removed from the thread. A turn with one stays, and so does the refused content.
    refusals.held |= turn.replied;
    add(&mut refusals.suspects, turn.unanswered.iter().flat_map(identifiers));
    if !turn.replied {
        add(&mut refusals.suspects, digest(turn.prompt));
    }

    // A single refusal of unknown kind is not counted, because the chat's messages may not be its cause.
    let level = refusals.streak.saturating_sub(u32::from(kind == RefusalKind::Unknown));
    let mut needs_fresh_thread = level >= 2 || level == 1 && refusals.held;
    match kind {
        RefusalKind::Size => {
            let smaller = refusals.recap_bytes.map_or(u32::MAX, |bytes| bytes / 2);
            refusals.recap_bytes = Some(turn.recap_bytes.min(smaller));
        }
        RefusalKind::Image => needs_fresh_thread |= content::images(turn.prompt).next().is_none(),
        RefusalKind::Content | RefusalKind::Unknown if level == 0 => {}
        RefusalKind::Content | RefusalKind::Unknown => add(&mut refusals.left_out, refusals.suspects.iter().cloned()),
    }
    match (kind, level) {
        // The model's last reply is a suspect too, because every request that included it was refused.
        (RefusalKind::Content, 2) => add(&mut refusals.left_out, turn.earlier_reply.clone()),
        (RefusalKind::Content, 3..) => refusals.recap_bytes = Some(0),
        _ => {}
    }
    Refusals { fresh_thread: needs_fresh_thread.then(|| kind.reason()), ..refusals }
}

pub fn after_compaction(refusals: Refusals, ending: &Ending) -> Refusals {
    // If a compaction does not help after an overflow, only a fresh thread with a smaller recap can shorten the chat.
    let after_overflow = refusals.recap_bytes.map(|_| RefusalKind::Size);
    let kind = match ending {
        Ending::Summarized(_) => return Refusals { held: false, fresh_thread: None, ..refusals },
        Ending::Failed(failure) => match RefusalKind::of(failure) {
            Some(RefusalKind::Unknown) => after_overflow,
            kind => kind,
        },
        // There was nothing to compact.
        _ => after_overflow,
    };
    let Some(kind) = kind else { return refusals };
    Refusals {
        fresh_thread: Some(kind.reason()),
        recap_bytes: refusals.recap_bytes.or((kind == RefusalKind::Size).then_some(DEFAULT_RECAP_BYTES)),
        ..refusals
    }
}

fn add(list: &mut Vec<String>, more: impl IntoIterator<Item = String>) {
    for identifier in more {
        if !list.contains(&identifier) {
            list.push(identifier);
        }
    }
    list.drain(..list.len().saturating_sub(MAX_LEFT_OUT));
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOO_LONG: (u16, &str) = (400, "prompt is too long");
    const FILTERED: (u16, &str) = (400, "The prompt triggered the content management policy.");
    const OUTAGE: (u16, &str) = (503, "overloaded");

    fn failure((status, message): (u16, &str)) -> Failure {
        let error = crate::types::RawError { status: Some(status), kind: None, message: message.into() };
        crate::errors::classify(&error, "the key")
    }

    fn after(refusals: Refusals, error: Option<(u16, &str)>, replied: bool) -> Refusals {
        let (failure, prompt) = (error.map(failure), "hi".into());
        let turn = EndedTurn {
            failure: failure.as_ref(),
            prompt: &prompt,
            replied,
            unanswered: &[],
            earlier_reply: None,
            settings_changed: false,
            recap_bytes: 9_000,
        };
        after_turn(refusals, &turn)
    }

    fn streak(streak: u32) -> Refusals {
        Refusals { streak, ..Refusals::default() }
    }

    fn needs_fresh_thread(refusals: &Refusals, why: &str) -> bool {
        refusals.fresh_thread.as_ref().is_some_and(|reason| reason.starts_with("refused: ") && reason.contains(why))
    }

    #[test]
    fn an_outage_is_no_refusal_and_a_reply_ends_a_streak() {
        assert!(after(streak(0), Some(OUTAGE), false) == streak(0));
        assert!(after(streak(2), None, true) == streak(0));
    }

    #[test]
    fn a_filtered_prompt_costs_no_thread_and_one_refusal_in_unknown_words_leaves_nothing_out() {
        for (error, left_out) in [(FILTERED, 1), ((400, "the fjord is closed"), 0)] {
            let refusals = after(streak(0), Some(error), false);
            assert_eq!((refusals.left_out.len(), refusals.fresh_thread), (left_out, None));
        }
    }

    #[test]
    fn a_filtered_result_costs_the_thread_and_so_does_an_image_that_the_prompt_did_not_bring() {
        assert!(needs_fresh_thread(&after(streak(0), Some(FILTERED), true), "content filter"));
        let bad_image = (400, "You uploaded an unsupported image.");
        assert!(needs_fresh_thread(&after(streak(0), Some(bad_image), false), "an image"));
    }

    #[test]
    fn a_second_overflow_halves_the_recap_and_a_third_filtered_turn_drops_it() {
        let halved = after(Refusals { recap_bytes: Some(9_000), ..streak(1) }, Some(TOO_LONG), false);
        assert!(halved.recap_bytes == Some(4_500) && needs_fresh_thread(&halved, "too long"));
        assert_eq!(after(streak(2), Some(FILTERED), false).recap_bytes, Some(0));
    }

    #[test]
    fn a_compaction_gives_way_to_a_recap_if_it_overflows_and_not_if_it_meets_an_outage() {
        assert!(needs_fresh_thread(&after_compaction(streak(0), &Ending::Failed(failure(TOO_LONG))), "too long"));
        assert_eq!(after_compaction(streak(0), &Ending::Failed(failure(OUTAGE))).fresh_thread, None);
    }
}

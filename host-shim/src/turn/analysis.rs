//! Works out why a model call cost what it did, by comparing it with the chat's last one.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::pricing::LONG_WRITE_FACTOR;
use crate::protocol::{Analysis, Change, Miss, Part, Rates, Thread, ThreadOptions, ThreadOrigin, Totals, utc_date};
use crate::runtime::ModelCall;
use crate::secrets::quick_hash;
use crate::store::{ChatDir, LastCall};

/// The lifetimes that providers give a cached prompt.
const SHORT_CACHE: SignedDuration = SignedDuration::from_mins(5);
const LONG_CACHE: SignedDuration = SignedDuration::from_hours(1);
/// Providers cache in steps of up to this size.
const CACHE_STEP_TOKENS: u64 = 1024;

pub struct Analyst {
    chat: ChatDir,
    last: Option<LastCall>,
    /// The thread and the digests of this turn's calls.
    next: LastCall,
    is_resumed: bool,
    /// The messages' tokens before this turn. None until its first call.
    past_tokens: Option<u64>,
}

impl Analyst {
    pub fn new(chat: ChatDir, thread: &Thread, options: &ThreadOptions) -> Self {
        let tools = options.tools.iter().flatten();
        let tools = tools.map(|it| (&it.name, &it.description, it.parameters.as_ref().map(|schema| schema.get())));
        let (system_prompt, tools) = (quick_hash(&options.system_prompt), quick_hash(tools.collect::<Vec<_>>()));
        let next = LastCall { thread: thread.id, system_prompt, tools, ..LastCall::default() };
        let is_resumed = thread.how == ThreadOrigin::Resumed;
        Self { last: LastCall::read(&chat), chat, next, is_resumed, past_tokens: None }
    }

    /// `rates` are those that the call was charged at.
    pub fn analyse(&mut self, call: &ModelCall, rates: Rates, time: Timestamp) -> Analysis {
        if let Some(last) = self.last.as_mut().filter(|_| call.is_compaction) {
            last.is_compacted |= !call.is_cut;
        }
        let Some(window) = call.window.filter(|window| window.current_tokens > 0) else { return Analysis::default() };
        let [tools, system] = [window.tool_definitions_tokens, window.system_tokens].map(Option::unwrap_or_default);
        let this = self.follow(call, window.current_tokens.saturating_sub(tools.saturating_add(system)), time);
        let past_tokens = self.past_tokens.unwrap_or_default();

        // The runtime counts with a tokenizer of its own.
        let ratio = this.prompt_tokens as f64 / window.current_tokens as f64;
        let scale = |tokens: u64| (tokens as f64 * ratio).round() as u64;
        let parts = [
            (Part::Tools, tools),
            (Part::System, system),
            (Part::History, this.conversation_tokens - this.result_tokens),
            (Part::Results, this.result_tokens),
        ];
        let miss = self.last.as_ref().filter(|_| call.used.estimated_calls == 0).and_then(|last| {
            let lost = last.prompt_tokens.min(this.prompt_tokens).saturating_sub(call.used.cache_read);
            (lost > CACHE_STEP_TOKENS).then(|| (self.reason(last, &this), lost))
        });
        let messages_cost = |tokens| cost_of(scale(tools.saturating_add(system)), scale(tokens), &call.used, rates);
        let long_cache = (!this.has_long_cache).then(|| long_cache_saving(miss, &call.used, rates));
        let savings = [
            (Change::NoHistory, messages_cost(past_tokens.min(this.conversation_tokens))),
            (Change::NoEarlierDays, messages_cost(this.earlier_tokens)),
            (Change::LongCache, long_cache.unwrap_or_default()),
        ];
        (self.last, self.is_resumed) = (Some(this), false);
        let rounded = savings.into_iter().map(|(change, credits)| (change, (credits * 1e4).round() / 1e4));
        Analysis {
            parts: parts.into_iter().map(|(part, tokens)| (part, scale(tokens))).collect(),
            misses: BTreeMap::from_iter(miss),
            savings: rounded.filter(|&(_, credits)| credits != 0.0).collect(),
        }
    }

    pub fn store(&self) {
        if let Some(Err(error)) = self.last.as_ref().map(|last| last.write(&self.chat)) {
            tracing::debug!("the chat's last call is not stored: {error}");
        }
    }

    /// Carries forward what the thread's messages are made of. Between two calls of a turn they grow by results.
    fn follow(&mut self, call: &ModelCall, conversation_tokens: u64, time: Timestamp) -> LastCall {
        let same_thread = self.last.clone().filter(|last| last.thread == self.next.thread && !last.is_compacted);
        let (is_mid_turn, before) =
            (self.past_tokens.is_some() && same_thread.is_some(), same_thread.unwrap_or_default());
        let answered = before.conversation_tokens.saturating_add(before.output_tokens);
        let new_results = if is_mid_turn { conversation_tokens.saturating_sub(answered) } else { 0 };
        let earlier_tokens = if utc_date(before.time) == utc_date(time) { before.earlier_tokens } else { answered };
        self.past_tokens.get_or_insert(answered);
        LastCall {
            time,
            model: call.model.clone(),
            prompt_tokens: call.used.prompt_tokens(),
            output_tokens: call.used.output,
            conversation_tokens,
            result_tokens: before.result_tokens.saturating_add(new_results).min(conversation_tokens),
            earlier_tokens: earlier_tokens.min(conversation_tokens),
            has_long_cache: if call.used.cache_write > 0 { call.long_writes > 0 } else { before.has_long_cache },
            ..self.next.clone()
        }
    }

    /// The first of these would have lost the cache without the others.
    fn reason(&self, last: &LastCall, this: &LastCall) -> Miss {
        let pause = this.time.duration_since(last.time);
        let reasons = [
            (Miss::Model, last.model != this.model),
            (Miss::LongPause, pause > LONG_CACHE),
            (Miss::Pause, pause > SHORT_CACHE && !last.has_long_cache),
            (Miss::Tools, last.tools != this.tools),
            (Miss::System, last.system_prompt != this.system_prompt),
            (Miss::FreshThread, last.thread != this.thread),
            (Miss::Compaction, last.is_compacted),
            (Miss::Resume, self.is_resumed),
        ];
        reasons.into_iter().find_map(|(reason, holds)| holds.then_some(reason)).unwrap_or(Miss::Unexplained)
    }
}

/// The credits for `tokens` of a prompt from position `start` on. A cache serves a prompt's beginning.
fn cost_of(start: u64, tokens: u64, used: &Totals, rates: Rates) -> f64 {
    let cached = used.cache_read.saturating_sub(start).min(tokens);
    let (input, written) = (used.input as f64, used.cache_write as f64);
    let full_rate = (input * rates.input + written * rates.cache_write) / (input + written).max(1.0);
    (cached as f64 * rates.cache_read + (tokens - cached) as f64 * full_rate) / 1e6
}

/// With an hour's cache, what a short pause lost would have been read, and every other write would have cost more.
fn long_cache_saving(miss: Option<(Miss, u64)>, used: &Totals, rates: Rates) -> f64 {
    let kept = if let Some((Miss::Pause, lost)) = miss { lost.min(used.cache_write) } else { 0 };
    let surcharge = (used.cache_write - kept) as f64 * (LONG_WRITE_FACTOR * rates.input - rates.cache_write);
    (kept as f64 * (rates.cache_write - rates.cache_read) - surcharge) / 1e6
}

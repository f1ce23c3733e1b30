//! Finds the cause of a provider's error from its HTTP status and its text, because providers share no error codes.
//!
//! Phrases are in lower case, with spaces in place of underscores. `…` matches any text.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Credential,
    Billing,
    RateLimit,
    Overflow,
    OutputLimit,
    Moderation,
}

const OVERFLOW: &[&str] = &[
    "context length",
    "context window",
    "context size",
    "context limit",
    "context overflow",
    "maximum context",
    "max prompt tokens",
    "max tokens…exceed…context",
    "prompt is too long",
    "prompt too long",
    "prompt as too long",
    "prompt token count",
    "prompt exceeds max",
    "maximum prompt length",
    "input is too long",
    "input too long",
    "input token count…exceeds",
    "input length…exceed",
    "maximum allowed input length",
    "input exceeds…maximum number of tokens",
    "invalid argument…maximum number of tokens",
    "maximum number of tokens…invalid argument",
    "reduce the length of the messages",
    "exceeds the limit of",
    "token limit exceeded",
    "model token limit",
    "total token…exceed",
    "too many tokens",
    "in request more than max token",
    "request too large",
    "request is too large",
    "request exceeds the maximum size",
    "413…too large",
    "上下文过长",
    "上下文超出",
    "上下文长度超",
    "超出最大上下文",
    "请压缩上下文",
];

/// These errors may mention the context too, but a compaction would not fix them.
const NOT_OVERFLOW: &[&str] = &["context window…too small", "reasoning is mandatory", "reasoning is required"];

/// The output limit alone is more than the model allows, which no compaction can mend.
const OUTPUT_LIMIT: &[&str] = &[
    "max tokens` must be less than",
    "max tokens must be less than",
    "max tokens…must be at most",
    "max completion tokens…must be less than",
    "max output tokens…must be less than",
    "max tokens is too large…completion tokens",
    "maximum allowed number of output tokens",
    "valid range of max tokens",
    "range of max tokens should be",
    "maxoutputtokens value of",
    "maximum tokens you requested exceeds the model limit",
];

const RATE_LIMIT: &[&str] = &[
    "[429]",
    "rate limit",
    "too many requests",
    "too many concurrent requests",
    "concurrency limit",
    "throttl",
    "model cooldown",
    "usage limit",
    "exceeded your current quota",
    "quota exceeded",
    "resource exhausted",
    "resource has been exhausted",
    "tokens per minute",
    "tokens per day",
    "(tpm)",
    " tpm ",
    "请求过于频繁",
    "调用频率",
    "频率限制",
    "配额不足",
    "配额已用尽",
    "额度不足",
    "额度已用尽",
];

const BILLING: &[&str] = &[
    "[402]",
    "[1311]",
    "[invalidsubscription]",
    "billing problem",
    "billing hard limit",
    "plans & billing",
    "payment required",
    "insufficient credit",
    "insufficient quota",
    "insufficient…balance",
    "credit balance",
    "available balance",
    "more credits",
    "used all available credits",
    "out of budget",
    "over budget",
    "budget exceeded",
    "budget has been exceeded",
    "budget limit…exceeded",
    "budget…exhausted",
    "exceededbudget",
    "exceeded budget",
    "key limit exceeded",
    "credit limit",
    "out of credits",
    "spend limit",
    "spending limit",
    "extra usage",
    "usagelimiterror",
    "valid coding…plan subscription",
    "subscription plan…not…include access",
    "not available…current plan",
    "余额不足",
    "欠费",
];

/// With one of these phrases, a 402 reports a limit that resets by itself, and not a billing problem.
const RENEWING_LIMIT: &[&str] = &[
    "daily…usage limit",
    "weekly…usage limit",
    "monthly…usage limit",
    "daily…spend…limit",
    "weekly…spend…limit",
    "monthly…spend…limit",
    "limit…reset",
    "automatic quota refresh",
    "rolling time window",
];

const MODERATION: &[&str] = &[
    "content filter",
    "content policy",
    "content management policy",
    "content exists risk",
    "moderation",
    "flagged",
    "usage policy",
    "responsibleaipolicyviolation",
    "prohibited content",
    "inappropriate content",
    "data inspection failed",
    "敏感内容",
];

const CREDENTIAL: &[&str] = &[
    "[401]",
    "[403]",
    "(401)",
    "(403)",
    "[1113]",
    "incorrect api key",
    "invalid api key",
    "invalid x-api-key",
    "api key not valid",
    "api key invalid",
    "api key is invalid",
    "api key expired",
    "api key revoked",
    "key has been disabled",
    "key has been revoked",
    "account has been deactivated",
    "invalid token",
    "authentication error",
    "permission error",
    "bad credentials",
    "unauthorized",
    "not authenticated",
    "authentication info",
    "no authentication",
    "no github oauth token",
    "无权访问",
    "认证失败",
    "鉴权失败",
    "密钥无效",
];

/// An error's message, normalised for matching against the phrases above.
pub struct ErrorText(String);

impl ErrorText {
    pub fn new(message: &str) -> Self {
        Self(message.to_lowercase().replace('_', " "))
    }

    pub fn contains_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| {
            phrase.split('…').try_fold(self.0.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
        })
    }

    /// `status` is none for an error that arrives inside a stream, after a successful HTTP status.
    pub fn cause(&self, status: Option<u16>) -> Option<Cause> {
        Some(match status {
            Some(402) if self.contains_any(RENEWING_LIMIT) => Cause::RateLimit,
            _ if self.contains_any(BILLING) => Cause::Billing,
            Some(402) if self.contains_any(RATE_LIMIT) => Cause::RateLimit,
            Some(402) => Cause::Billing,
            Some(429) => Cause::RateLimit,
            Some(403) if self.contains_any(MODERATION) => Cause::Moderation,
            Some(401 | 403) => Cause::Credential,
            _ if self.contains_any(RATE_LIMIT) => Cause::RateLimit,
            Some(413) => Cause::Overflow,
            None | Some(400 | 422) if self.contains_any(OUTPUT_LIMIT) => Cause::OutputLimit,
            _ if self.contains_any(OVERFLOW) && !self.contains_any(NOT_OVERFLOW) => Cause::Overflow,
            None | Some(400 | 422) if self.contains_any(MODERATION) => Cause::Moderation,
            None | Some(400 | 422) if self.contains_any(CREDENTIAL) => Cause::Credential,
            _ => return None,
        })
    }
}

//! Forwards model calls to one provider's endpoint, and adds the credential to them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::task::block_in_place;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::answer::{Call, within};
use super::held::HeldStrings;
use super::response::{Body, error_response};
use super::screen::Screen;
use super::signals::Signals;
use super::tally::Tally;
use crate::component::{Translator, Translators};
use crate::failure::{ErrorCode, Failure, Result, violation};
use crate::interrupt::sleep_until_some;
use crate::json;
use crate::protocol::{Headers, Totals};
use crate::secrets::{Redactor, Secret};
use crate::wit::admission::KeyHeader;
use crate::wit::provider::Request;
use crate::wit::types::RawError;

pub const MAX_REQUEST_BYTES: usize = 256 << 20;
/// Of a request's part that the guest is given. Its memory must hold that several times.
const MAX_TRANSLATED_BYTES: usize = 48 << 20;
/// A larger request is translated in `block_in_place`, because it takes long enough to delay other tasks.
const LARGE_REQUEST_BYTES: usize = 256 * 1024;
const MAX_HEADERS: usize = 64;

/// Headers that belong to one hop, and the ones that carry the thread's secret.
const NOT_FORWARDED: [&str; 13] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "host",
    "content-length",
    "authorization",
    "x-api-key",
    "set-cookie",
];

/// A provider, as the user configured it. The guest may see none of its secrets.
pub struct Endpoint {
    pub url: Url,
    pub key: Option<Secret>,
    pub key_header: KeyHeader,
    pub headers: Headers,
}

pub struct Upstream {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    /// The headers that the user set to null.
    withheld: Vec<HeaderName>,
    /// How long the provider may be silent, if it has a limit of its own.
    pub timeout: Option<Duration>,
    translators: Translators,
    redactor: Redactor,
    pub(super) signals: Arc<Signals>,
    /// Of the turn's own calls, and of a compaction's, which can run beside them.
    tallies: [Tally; 2],
}

impl Upstream {
    /// `client` is the dialer's for the endpoint.
    pub fn new(
        Endpoint { url, key, key_header, headers: extra_headers }: &Endpoint,
        client: reqwest::Client,
        timeout: Option<Duration>,
        redactor: Redactor,
        translators: Translators,
    ) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        if let Some(key) = key.as_ref().map(Secret::expose) {
            let (name, value) = match key_header {
                KeyHeader::Bearer => (AUTHORIZATION, format!("Bearer {key}")),
                KeyHeader::ApiKey => (HeaderName::from_static("api-key"), key.to_owned()),
                KeyHeader::XApiKey => (HeaderName::from_static("x-api-key"), key.to_owned()),
            };
            headers.insert(name, secret_value("the provider's API key", &value)?);
        }
        let mut withheld = Vec::new();
        for (name, value) in extra_headers {
            let parsed =
                HeaderName::try_from(name).ok().filter(|name| name != "content-length" && name != "transfer-encoding");
            let name = parsed
                .ok_or_else(|| ErrorCode::InvalidRequest.because(format_args!("{name:?} cannot be set as a header")))?;
            if let Some(value) = value {
                headers.insert(&name, secret_value(&format!("header {name}"), value.expose())?);
            } else {
                headers.remove(&name);
                withheld.push(name);
            }
        }
        let (signals, tallies) = Default::default();
        Ok(Self { client, url: url.clone(), headers, withheld, timeout, translators, redactor, signals, tallies })
    }

    pub fn tally(&self, is_compaction: bool) -> &Tally {
        &self.tallies[usize::from(is_compaction)]
    }

    /// The tokens that the provider has reported, of all calls.
    pub fn reported(&self) -> Totals {
        let [mut total, of_compactions] = self.tallies.each_ref().map(Tally::total);
        total += of_compactions;
        total
    }

    pub fn long_writes(&self) -> u64 {
        self.tallies.iter().map(Tally::long_writes).fold(0, u64::saturating_add)
    }

    pub async fn stopped(&self) -> Failure {
        self.signals.failure.wait().await.clone()
    }

    /// The provider's error in the call that has just failed, if the runtime was not told of it.
    pub fn take_error(&self) -> Option<RawError> {
        let message = self.signals.error.lock().take()?;
        // Its status was one of success, which would mislead the guest.
        Some(RawError { status: None, kind: Some("query".to_owned()), message })
    }

    /// Keeps the turn's next call from the provider until then.
    pub fn hold_until(&self, time: Instant) {
        *self.signals.held_until.lock() = Some(time);
    }

    pub fn reached_output_limit(&self) -> bool {
        self.signals.reached_output_limit.load(Ordering::Relaxed)
    }

    /// The connection to the provider closes when the future or the response's body is dropped, or `closed` fires.
    pub async fn forward(&self, headers: HeaderMap, body: Bytes, closed: CancellationToken) -> Response<Body> {
        // A compaction that fails leaves the turn running.
        let kind = headers.get("x-interaction-type").and_then(|kind| kind.to_str().ok());
        let is_compaction = kind.is_some_and(|kind| kind.contains("compaction"));
        let signals = if is_compaction { Arc::default() } else { self.signals.clone() };
        let is_large = body.len() > LARGE_REQUEST_BYTES;
        let translate = || {
            let mut translator = (self.translators)(is_compaction)?;
            Ok((self.translate(&mut *translator, headers, body)?, translator))
        };
        let translated: Result<_> = if is_large { block_in_place(translate) } else { translate() };
        let (request, translator) = match translated {
            Ok(translated) => translated,
            Err(failure) => return signals.abort(failure),
        };
        let tally = self.tally(is_compaction);
        let origin = || self.url.origin().ascii_serialization();
        let held_until = signals.held_until.lock().take();
        sleep_until_some(held_until).await;
        tally.start();
        let sent = match within(self.timeout, request.send()).await {
            Ok(sent) => sent,
            Err(failure) => return signals.abort(failure),
        };
        if !sent.as_ref().is_ok_and(|response| response.status().is_success()) {
            tally.take();
        }
        let response = match sent {
            Ok(response) => Response::from(response),
            Err(error) => {
                if let Some(failure) = Failure::of_exhaustion(&error) {
                    return signals.abort(failure);
                }
                // The turn decides whether to try again. A compaction has only the runtime's retries.
                let retry = is_compaction;
                let why = format!("cannot reach {}: {:#}", origin(), anyhow::Error::new(error.without_url()));
                return error_response(StatusCode::BAD_GATEWAY, &self.redactor.redact(&why), retry);
            }
        };
        let (mut head, body) = response.into_parts();
        head.version = hyper::Version::HTTP_11;
        head.headers = end_to_end(head.headers);

        if head.status.is_redirection() {
            let why = format!(
                "{} answered with a redirect ({}), and none is followed; set baseUrl to the final address",
                origin(),
                head.status
            );
            // This ends the turn even if the call is a compaction's.
            self.signals.abort(ErrorCode::EndpointRefused.because(why))
        } else {
            let screen = Screen::new(self.redactor.clone(), tally.clone());
            Call::new(translator, screen, signals).relay(head, body, self.timeout, closed).await
        }
    }

    /// The guest chooses the body and some headers. It is not shown the thread's secret, and the key and the user's
    /// headers are added after it.
    fn translate(
        &self,
        translator: &mut dyn Translator,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<reqwest::RequestBuilder> {
        let mut body = Vec::from(body);
        json::mend_surrogates(&mut body);
        let unreadable = |error| ErrorCode::RuntimeError.because(format_args!("cannot read a model call: {error}"));
        let (body, held) = HeldStrings::take_from(str::from_utf8(&body).map_err(unreadable)?);
        if body.len() > MAX_TRANSLATED_BYTES {
            let why = "a model call has over 48 MiB of short texts; compact or reset the chat";
            return Err(ErrorCode::LimitExceeded.because(why));
        }
        let as_text =
            |(name, value): (&HeaderName, &HeaderValue)| Some((name.to_string(), value.to_str().ok()?.to_owned()));
        let headers = end_to_end(headers).iter().filter_map(as_text).collect();

        let Request { headers, body } = translator.request(&Request { headers, body }, held.bytes())?;
        let mut headers = end_to_end(parse_headers(headers)?);
        for name in &self.withheld {
            headers.remove(name);
        }
        headers.extend(self.headers.clone());
        Ok(self.client.post(self.url.clone()).headers(headers).body(held.restore(body, MAX_REQUEST_BYTES)?))
    }
}

fn parse_headers(headers: Vec<(String, String)>) -> Result<HeaderMap> {
    if headers.len() > MAX_HEADERS {
        return Err(violation(format_args!("gave more than {MAX_HEADERS} headers")));
    }
    let parse = |(name, value)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let parsed: Option<_> = headers.into_iter().map(parse).collect();
    parsed.ok_or_else(|| violation("gave a header that HTTP cannot carry"))
}

fn secret_value(what: &str, value: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(value).map_err(|_| {
        ErrorCode::InvalidRequest.because(format_args!("{what} holds a character that a header cannot carry"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    for name in NOT_FORWARDED {
        headers.remove(name);
    }
    headers
}

//! One provider endpoint: the credential goes on here.

use std::collections::BTreeMap;

use bytes::Bytes;
use hyper::header::{ACCEPT_ENCODING, AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{Body, answer, complain, limit};
use crate::component::wit::byok::{KeyHeader, OutputLimit, Route};
use crate::failure::{ErrorCode, Failure, Result};
use crate::secrets::{Redactor, Secret};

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

pub struct Upstream {
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    output_limit: Option<OutputLimit>,
    redactor: Redactor,
    /// Set when the endpoint does something that ends the turn.
    pub refusal: SetOnce<Failure>,
}

impl Upstream {
    pub fn new(
        client: reqwest::Client,
        url: Url,
        route: &Route,
        key: Option<&Secret>,
        extra_headers: &BTreeMap<String, Option<Secret>>,
        redactor: Redactor,
    ) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
        if let Some(key) = key.map(Secret::expose) {
            let (name, value) = match route.key_header {
                KeyHeader::Bearer => (AUTHORIZATION, format!("Bearer {key}")),
                KeyHeader::ApiKey => (HeaderName::from_static("api-key"), key.to_owned()),
                KeyHeader::XApiKey => (HeaderName::from_static("x-api-key"), key.to_owned()),
            };
            headers.insert(name, secret_value("the provider's API key", &value)?);
        }
        for (name, value) in extra_headers {
            let parsed =
                HeaderName::try_from(name).ok().filter(|name| name != "content-length" && name != "transfer-encoding");
            let name = parsed
                .ok_or_else(|| ErrorCode::InvalidRequest.because(format_args!("{name:?} cannot be set as a header")))?;
            match value {
                Some(value) => headers.insert(&name, secret_value(&format!("header {name}"), value.expose())?),
                None => headers.remove(name),
            };
        }
        Ok(Self { client, url, headers, output_limit: route.output_limit.clone(), redactor, refusal: SetOnce::new() })
    }

    /// Dropping the future or the body closes the connection upstream, and so does `closed`.
    pub async fn forward(&self, headers: HeaderMap, body: Bytes, closed: CancellationToken) -> Response<Body> {
        let body = self.output_limit.as_ref().and_then(|limit| limit::apply(&body, limit)).unwrap_or(body);
        let request =
            self.client.post(self.url.clone()).headers(end_to_end(headers)).headers(self.headers.clone()).body(body);
        let origin = || self.url.origin().ascii_serialization();
        let response = match request.send().await {
            Ok(response) => Response::from(response),
            Err(error) => {
                // A refused connection or certificate will be refused again, and the host may have a fallback.
                let retry = !error.is_connect();
                let why = format!("cannot reach {}: {:#}", origin(), anyhow::Error::new(error.without_url()));
                return complain(StatusCode::BAD_GATEWAY, &self.redactor.redact(&why), retry);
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
            let _ = self.refusal.set(ErrorCode::EndpointRefused.because(&why));
            complain(StatusCode::BAD_GATEWAY, &why, false)
        } else {
            let body = answer::relay(&head, body, self.redactor.clone(), closed).await;
            Response::from_parts(head, body)
        }
    }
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

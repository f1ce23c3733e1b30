//! HTTP clients that can dial only addresses which passed the guard.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use hyper_util::client::proxy::matcher::Matcher;
use parking_lot::Mutex;
use reqwest::{Certificate, Client, redirect};
use url::{Host, Url};

use super::guard::{self, Reach};
use crate::config::Origin;
use crate::failure::{ErrorCode, Result};

/// How long a name's checked addresses are used before it is resolved and checked again.
const RECHECK_AFTER: Duration = Duration::from_secs(60);
const FORGET_AFTER: Duration = Duration::from_secs(3600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Dialer {
    allowed: Vec<Origin>,
    authorities: Vec<Certificate>,
    /// One client for each origin, so that turns reuse connections.
    pinned: Mutex<HashMap<String, Pinned>>,
}

#[derive(Clone)]
struct Pinned {
    client: Client,
    addresses: Vec<IpAddr>,
    checked_at: Instant,
}

impl Dialer {
    pub fn new(allowed: Vec<Origin>, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        // Installing the provider fails only if one is installed already.
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but its successor adds minutes to a build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let authorities = ca_file
            .map(|path| read_authorities(path).with_context(|| format!("caFile: cannot use {}", path.display())));
        Ok(Self { allowed, authorities: authorities.transpose()?.unwrap_or_default(), pinned: Mutex::default() })
    }

    /// Trusts the authorities of `NODE_EXTRA_CA_CERTS` too, as OpenClaw does. Like Node, it only warns of a bad file.
    pub fn trusting(mut self, extra_ca_certs: Option<&str>) -> Self {
        if let Some(path) = extra_ca_certs {
            match read_authorities(Path::new(path)) {
                Ok(authorities) => self.authorities.extend(authorities),
                Err(error) => tracing::warn!("NODE_EXTRA_CA_CERTS: cannot use {path}: {error:#}"),
            }
        }
        self
    }

    pub async fn client(&self, url: &Url) -> Result<Client> {
        self.client_with(url, Instant::now, resolve).await
    }

    async fn client_with(
        &self,
        url: &Url,
        now: impl Fn() -> Instant,
        resolve: impl AsyncFnOnce(String) -> io::Result<Vec<IpAddr>>,
    ) -> Result<Client> {
        let origin = url.origin().ascii_serialization();
        guard::check(url, &[], &self.allowed).map_err(|refusal| ErrorCode::EndpointRefused.because(refusal))?;
        let known = self.pinned.lock().get(&origin).cloned();
        if let Some(known) = known.as_ref().filter(|known| now() - known.checked_at < RECHECK_AFTER) {
            return Ok(known.client.clone());
        }

        let addresses = vet(url, &self.allowed, &Matcher::from_env(), resolve).await?;
        let client = match known.filter(|known| known.addresses == addresses) {
            Some(known) => known.client,
            None => tokio::task::block_in_place(|| self.build(url, &addresses)).map_err(|error| {
                ErrorCode::ProviderError.because(anyhow::Error::new(error).context("cannot set up TLS"))
            })?,
        };
        let mut pinned = self.pinned.lock();
        pinned.retain(|_, pinned| now() - pinned.checked_at < FORGET_AFTER);
        pinned.insert(origin, Pinned { client: client.clone(), addresses, checked_at: now() });
        Ok(client)
    }

    fn build(&self, url: &Url, addresses: &[IpAddr]) -> reqwest::Result<Client> {
        let sockets: Vec<_> = addresses.iter().map(|&address| SocketAddr::new(address, 0)).collect();
        let mut builder = Client::builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
        builder = builder.resolve_to_addrs(url.host_str().unwrap_or_default(), &sockets);
        if guard::host_reach(url) == Reach::Loopback || addresses.iter().any(IpAddr::is_loopback) {
            builder = builder.no_proxy();
        }
        let authorities = self.authorities.iter().cloned();
        // Reading the system's trust store is the slow part, and plain HTTP has no use for it.
        if url.scheme() == "http" { builder.tls_certs_only(authorities) } else { builder.tls_certs_merge(authorities) }
            .build()
    }
}

/// Resolves the URL's name once, and returns its addresses if all of them pass the guard.
pub async fn vet(
    url: &Url,
    allowed: &[Origin],
    proxies: &Matcher,
    resolve: impl AsyncFnOnce(String) -> io::Result<Vec<IpAddr>>,
) -> Result<Vec<IpAddr>> {
    let mut addresses = match url.host() {
        Some(Host::Domain(name)) => match resolve(name.to_owned()).await {
            Ok(addresses) => addresses,
            // Behind a company's proxy, only the proxy can resolve outside names.
            Err(_) if is_proxied(url, proxies) => Vec::new(),
            Err(error) => {
                let why = format!("cannot resolve {name}: {error}");
                return Err(ErrorCode::ProviderError.because(why).unless_exhausted(&error));
            }
        },
        _ => Vec::new(),
    };
    guard::check(url, &addresses, allowed).map_err(|refusal| ErrorCode::EndpointRefused.because(refusal))?;
    addresses.sort_unstable();
    Ok(addresses)
}

fn is_proxied(url: &Url, proxies: &Matcher) -> bool {
    guard::host_reach(url) != Reach::Loopback
        && url.origin().ascii_serialization().parse().is_ok_and(|uri| proxies.intercept(&uri).is_some())
}

async fn resolve(name: String) -> io::Result<Vec<IpAddr>> {
    let found = tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::lookup_host((name, 0))).await??;
    Ok(found.map(|socket| socket.ip()).collect())
}

fn read_authorities(path: &Path) -> anyhow::Result<Vec<Certificate>> {
    let authorities =
        Certificate::from_pem_bundle(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').as_bytes())?;
    ensure!(!authorities.is_empty(), "it holds no PEM certificate");
    Ok(authorities)
}

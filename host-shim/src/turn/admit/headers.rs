//! A custom provider's headers. The guest chooses among them by name, and their values stay here.

use crate::component::Guest;
use crate::failure::{Result, violation};
use crate::protocol::{Headers, Model, RequestAuth};
use crate::secrets::Secret;
use crate::wit::admission::{Header, HeaderOrigin as Origin, HeaderSelection, HeaderValue as Value};

#[derive(Default)]
pub struct SelectedHeaders {
    /// By lower-case name.
    pub headers: Headers,
    /// The secret that replaces the key that the host resolved.
    pub key: Option<Secret>,
}

/// A header as the user configured it.
struct Configured<'a> {
    origin: Origin,
    name: &'a str,
    /// What comes before the secret in the header's value.
    prefix: &'a str,
    secret: Option<&'a Secret>,
}

pub fn select(guest: &mut Guest, model: &Model) -> Result<SelectedHeaders> {
    let configured = configured(model);
    let masked: Vec<_> = configured.iter().map(Configured::masked).collect();
    apply(guest.select_headers(&masked)?, &configured)
}

fn apply(HeaderSelection { key, remove, send }: HeaderSelection, configured: &[Configured]) -> Result<SelectedHeaders> {
    let chosen = |index: u32| {
        let header = configured.get(index as usize).and_then(|header| Some((header, header.secret?)));
        header.ok_or_else(|| violation("chose a header that has no value"))
    };
    let mut headers: Headers = remove.into_iter().map(|name| (name, None)).collect();
    for index in send {
        let (header, secret) = chosen(index)?;
        headers.insert(header.name(), Some(Secret::new(&format!("{}{}", header.prefix, secret.expose()))));
    }
    let key = key.map(chosen).transpose()?.map(|(_, secret)| secret.clone());
    Ok(SelectedHeaders { headers, key })
}

fn configured(model: &Model) -> Vec<Configured<'_>> {
    let (request_headers, auth) =
        model.request.as_ref().map_or((None, None), |request| (request.headers.as_ref(), request.auth.as_ref()));
    let mut all = Vec::new();
    for (origin, headers) in [(Origin::Headers, model.headers.as_ref()), (Origin::RequestHeaders, request_headers)] {
        for (name, secret) in headers.into_iter().flatten() {
            all.push(Configured { origin, name, prefix: "", secret: secret.as_ref() });
        }
    }
    let (name, prefix, secret) = match auth {
        None | Some(RequestAuth::ProviderDefault) => return all,
        Some(RequestAuth::AuthorizationBearer { token }) => ("authorization", "Bearer ", token),
        Some(RequestAuth::Header { header_name, prefix, value }) => {
            (header_name.as_str(), prefix.as_deref().unwrap_or_default().trim(), value)
        }
    };
    all.push(Configured { origin: Origin::RequestAuth, name, prefix, secret: Some(secret) });
    all
}

impl Configured<'_> {
    fn name(&self) -> String {
        self.name.trim().to_ascii_lowercase()
    }

    fn masked(&self) -> Header {
        let value = match self.secret.map(Secret::expose) {
            None => Value::Null,
            Some("") => Value::Blank,
            Some(_) => Value::Present,
        };
        Header { origin: self.origin, name: self.name(), value }
    }
}

#[cfg(test)]
mod tests {
    use super::{HeaderSelection, Model, apply, configured};
    use crate::failure::ErrorCode;

    #[test]
    fn a_component_can_choose_only_a_configured_header_that_has_a_value() {
        let model: Model =
            serde_json::from_str(r#"{"provider": "p", "id": "m", "headers": {"a": "set", "b": null}}"#).unwrap();
        let refusal = |key, send| apply(HeaderSelection { key, remove: Vec::new(), send }, &configured(&model)).err();

        assert_eq!(refusal(Some(0), vec![0]), None);
        for (key, send) in [(Some(1), vec![]), (Some(2), vec![]), (None, vec![1]), (None, vec![0, u32::MAX])] {
            assert_eq!(refusal(key, send).map(|failure| failure.code), Some(ErrorCode::ComponentFault));
        }
    }
}

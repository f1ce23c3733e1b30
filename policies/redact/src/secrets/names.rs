//! The names under which a secret is set.

use std::sync::LazyLock;

use crate::found::is_listed;

#[derive(Clone, Copy, PartialEq)]
pub enum Name {
    /// A person chooses its value, which may be a plain word.
    Password,
    /// Its value is generated.
    Key,
    /// Its value is a few digits.
    Code,
    /// It names a secret only in a URL's query or a form.
    Parameter,
}

/// These may be joined to what comes before, as in `PGPASSWORD`.
const PASSWORD_ENDINGS: &str =
    "password passwd passphrase passwort kennwort wachtwoord contraseña lösenord lösenordet hasło requirepass";
const PASSWORDS: &str = "pass pwd pw psk passcode senha mdp passe masterauth";
const KEY_ENDINGS: &str = "secret token apikey secretkey accesskey privatekey credential";
const KEYS: &str = "credentials jwt auth authorization cookie bearer assertion dsn";
/// What may stand before `key`. A sort key or a public key is no secret.
const KEY_KINDS: &str = "api access account private secret signing encryption license licence master app client auth \
    shared preshared subscription admin service session consumer";
/// What may follow `secret` or `key`, as in `SECRET_KEY_BASE`.
const TAILS: &str = "base value material input";
const CODE_ENDINGS: &str = "cvv cvc cvv2 cardnumber securitycode";
const CODES: &str = "pin otp";
const PARAMETERS: &str = "key appid sig signature code session";
/// What makes a harmless name of the word that follows. The model needs a page's token to ask for the next page.
const HARMLESS: &str = "page next continuation sync max min public publishable sort primary foreign partition cache \
    idempotency";
const LONGEST_NAME: usize = 96;

const STAGES: &str = "prod live dev test";

/// The last three bytes of each word that can end a name. Every word of a text is asked about, and this turns most away.
static LAST_BYTES: LazyLock<Vec<[u8; 3]>> = LazyLock::new(|| {
    let lists = [PASSWORD_ENDINGS, PASSWORDS, KEY_ENDINGS, KEYS, TAILS, CODE_ENDINGS, CODES, PARAMETERS, STAGES];
    lists.iter().flat_map(|list| list.split(' ')).filter_map(|word| word.as_bytes().last_chunk().copied()).collect()
});

impl Name {
    pub fn of(written: &str) -> Option<Self> {
        let written = written.trim_end_matches(['.', '_', '-']);
        let may_be_one = match *written.as_bytes() {
            [.., b'p' | b'P', b'w' | b'W'] | [_, .., b'_' | b'-', b'0'..=b'9'] => true,
            [.., a, b, c] => LAST_BYTES.contains(&[a, b, c].map(|byte| byte.to_ascii_lowercase())),
            _ => false,
        };
        if !may_be_one {
            return None;
        }
        let name = &written[written.ceil_char_boundary(written.len().saturating_sub(LONGEST_NAME))..];
        let (mut rest, mut last) = split_last(name);
        if is_listed(last, TAILS) && is_listed(split_last(rest).1, "secret key") {
            return Some(Self::Key);
        }
        // As in `DB_PASSWORD_2` or `API_KEY_PROD`.
        if !rest.is_empty() && (last.bytes().all(|byte| byte.is_ascii_digit()) || is_listed(last, STAGES)) {
            (rest, last) = split_last(rest);
        }
        let has_ending = |endings: &str| {
            let tail = |ending: &str| last.get(last.len().checked_sub(ending.len())?..);
            endings.split(' ').any(|ending| tail(ending).is_some_and(|tail| tail.eq_ignore_ascii_case(ending)))
        };
        let before = || split_last(rest).1;
        let is_variable = || name.contains('_') && !name.contains(char::is_lowercase);
        let kind = match last {
            // The shell keeps a folder in this one.
            "PWD" if rest.is_empty() => return None,
            _ if has_ending(PASSWORD_ENDINGS) || is_listed(last, PASSWORDS) => Self::Password,
            _ if has_ending(KEY_ENDINGS) || is_listed(last, KEYS) => Self::Key,
            _ if last.eq_ignore_ascii_case("key") && (is_variable() || is_listed(before(), KEY_KINDS)) => Self::Key,
            _ if has_ending(CODE_ENDINGS) || is_listed(last, CODES) => Self::Code,
            _ if last.eq_ignore_ascii_case("code") && before().eq_ignore_ascii_case("security") => Self::Code,
            _ if last.eq_ignore_ascii_case("number") && before().eq_ignore_ascii_case("card") => Self::Code,
            "session" if is_listed(before(), "gitlab laravel") => Self::Key,
            _ if is_listed(last, PARAMETERS) => Self::Parameter,
            _ => return None,
        };
        (!is_listed(before(), HARMLESS)).then_some(kind)
    }
}

/// Splits off the last word of a name in snake, kebab or camel case.
fn split_last(name: &str) -> (&str, &str) {
    let bytes = name.as_bytes();
    let starts = |&at: &usize| {
        b"_-.".contains(&bytes[at - 1]) || bytes[at - 1].is_ascii_lowercase() && bytes[at].is_ascii_uppercase()
    };
    let (rest, last) = name.split_at((1..bytes.len()).rfind(starts).unwrap_or(0));
    (rest.trim_end_matches(['_', '-', '.']), last)
}

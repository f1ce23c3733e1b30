//! Finds the secrets that have a form of their own.

use super::values::is_reference;
use crate::found::{Span, starts_word};

/// How the tokens of well-known services begin. `eyJ` begins a JSON Web Token.
const PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gloas- gldt- glcbt- glptt- glft- glimt- glagent- \
    glwt- glsoat- glffct- glrt- glrtr- GR1348941 glsa_ sk- sk_ rk_live_ rk_test_ whsec_ xoxa- xoxb- xoxc- xoxe xoxp- \
    xoxr- xoxs- xapp- AKIA ASIA AKID LTAI AIza GOCSPX- npm_ pypi- rubygems_ hf_ api_org_ r8_ eyJ gsk_ xai- pplx- fal_ \
    fc- fw- fw_ fpk_ csk- nvapi- pcsk_ lsv2_ tvly- exa_ brv_ hsk- mem0_ retaindb_ am_ bb_live_ syt_ gAAAA SG. xkeysib- \
    re_ key- dop_v1_ doo_v1_ dor_v1_ dp.ct. dp.pt. dp.sa. dp.st. dp.scim. dp.audit. dckr_pat_ dckr_oat_ bkua_ CCIPAT_ \
    sbp_ sb_secret_ dapi ddp_ ddw_ nfp_ CFPAT- ATBB HRKU- pat-eu1- pat-na1- apify_api_ fio-u- shpat_ shpss_ shpca_ \
    shppa_ lin_api_ ntn_ secret_ PMAK- figd_ sq0atp- sq0csp- EAA sntrys_ sntryu_ hvs. tskey- AGE-SECRET-KEY- ops_ sl. \
    phx_ rnd_ tfp_ NRAK- pscale_ pul- cfut_ vcp_";
/// These tokens also have the signs of base64.
const BASE64_PREFIXES: &str = "ya29. glc_ ATATT ATCTT BBDC- fm1r_ fm1a_ fm2_ xoxd-";
/// Whoever has such an address can post with it.
const WEBHOOKS: [&str; 8] = [
    "hooks.slack.com/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "webhook.office.com/",
    "outlook.office.com/webhook/",
    "hooks.zapier.com/hooks/",
    "maker.ifttt.com/trigger/",
    "hc-ping.com/",
];
/// After the prefix.
const SHORTEST_TOKEN: usize = 10;
const AWS_KEY_BYTES: usize = 40;
/// The longest escape that [`starts_word`] knows, without its first sign.
const LONGEST_ESCAPE: usize = 3;

/// The secret that begins with this word, or in the URL whose scheme it is.
pub fn at(text: &str, word: Span) -> Option<Span> {
    let rest = &text[word.end..];
    if rest.starts_with("://") {
        return in_url(text, word.start, word.end + "://".len());
    }
    // One of Google's refresh tokens.
    if rest.starts_with("//0") && &text[word.clone()] == "1" {
        return Some(word.start..run_end(text, word.end, "_-./+=")).filter(|token| token.len() > SHORTEST_TOKEN);
    }
    if word.len() <= SHORTEST_TOKEN
        || !text[word.clone()].contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase())
    {
        return None;
    }
    // In a script without spaces, a token may be only a part of the word.
    let first = word.start + text[word.clone()].find(|c: char| c.is_ascii_alphanumeric())?;
    (first..=first + LONGEST_ESCAPE).filter(|&start| start < word.end && starts_word(text, start)).find_map(|start| {
        let begins = |prefix: &&str| text.as_bytes()[start..].starts_with(prefix.as_bytes());
        let (prefix, signs) = match BASE64_PREFIXES.split(' ').find(begins) {
            Some(prefix) => (Some(prefix), "_-./+=,"),
            None => (PREFIXES.split(' ').find(begins), "_-.="),
        };
        let end = run_end(text, start, signs);
        let token = text.get(start..end)?.trim_end_matches(['.', ',']);
        let is_token = match prefix {
            Some(prefix) => token.get(prefix.len()..).is_some_and(is_random),
            None => is_bots(token, &text.as_bytes()[..start]) || is_hex_key(token),
        };
        is_token.then(|| start..start + token.len())
    })
}

fn run_end(text: &str, start: usize, signs: &str) -> usize {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || signs.as_bytes().contains(byte);
    start + text.as_bytes()[start..].iter().take_while(is_part).count()
}

/// A name such as `npm_config_registry_url`, or a manual's `sk-XXXXXXXXXXXX`, is not.
fn is_random(body: &str) -> bool {
    let is_word = |part: &str| !part.contains(|c: char| c.is_ascii_digit()) && changes_of_case(part) < part.len() / 4;
    let is_filler = |part: &str| part.bytes().all(|byte| part.as_bytes()[0] == byte);
    let parts = || body.split(['_', '-', '.', '=']);
    let is_capitals = parts().count() == 1 && body.len() == 16 && body.bytes().all(|byte| byte.is_ascii_uppercase());
    body.len() >= SHORTEST_TOKEN
        && parts().any(|part| part.len() >= 8 && !is_filler(part) && (is_capitals || !is_word(part)))
}

fn changes_of_case(text: &str) -> usize {
    let class = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_digit());
    text.as_bytes().windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count()
}

/// A token of Telegram, which follows the bot's id, or of Discord.
fn is_bots(token: &str, before: &[u8]) -> bool {
    let id = before.strip_suffix(b":").unwrap_or_default().iter().rev().take_while(|byte| byte.is_ascii_digit());
    let parts: Vec<_> = token.split('.').map(str::len).take(4).collect();
    (id.take(6).count() == 6 && token.len() >= 20 || matches!(parts[..], [23..=28, 6, 27..=40]))
        && changes_of_case(token) >= 4
}

/// A key of Twilio or of Mailchimp.
fn is_hex_key(token: &str) -> bool {
    let hex = token.strip_prefix("SK").or_else(|| Some(token.rsplit_once("-us")?.0));
    hex.is_some_and(|hex| hex.len() == 32 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// A webhook's whole address, or the password in `user:password@host`.
fn in_url(text: &str, scheme: usize, start: usize) -> Option<Span> {
    let ends_url = |c: char| c.is_whitespace() || "\"'`<>\\".contains(c);
    let authority = text[start..].split(|c: char| ends_url(c) || c == '/').next()?;
    let Some((user_and_password, _)) = authority.rsplit_once('@') else {
        let tenant = authority.find(".webhook.").map_or(0, |dot| dot + 1);
        let prefix = WEBHOOKS.iter().find(|prefix| text[start + tenant..].starts_with(*prefix))?;
        let url = text[start..].split(|c: char| ends_url(c) || c == ')').next()?.trim_end_matches(['.', ',', ';']);
        let is_real = url
            .get(tenant + prefix.len()..)?
            .split('/')
            .any(|part| part.len() >= 6 && (changes_of_case(part) >= 1 || part.contains(char::is_numeric)));
        return is_real.then(|| scheme..start + url.len());
    };
    let password = start + user_and_password.find(':')? + 1..start + user_and_password.len();
    (!is_reference(&text[password.clone()])).then_some(password)
}

/// An AWS secret key has no prefix. It is 40 signs of base64, which change their case more often than a path's do.
pub fn aws_keys(text: &str) -> Vec<Span> {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || b"/+=".contains(byte);
    let (mut found, mut end) = (Vec::new(), 0);
    for run in text.as_bytes().chunk_by(|a, b| is_part(a) == is_part(b)) {
        let span = end..end + run.len();
        end = span.end;
        let stands_alone = || {
            !matches!(text.as_bytes()[..span.start], [.., b'_' | b'-' | b'.' | b','])
                && !matches!(text.as_bytes()[span.end..], [b'_' | b'-', ..] | [b'.', b'a'..=b'z', ..])
        };
        if run.len() == AWS_KEY_BYTES && is_part(&run[0]) && stands_alone() {
            let key = &text[span.clone()];
            let is_mixed = key.contains(char::is_uppercase) && key.contains(char::is_lowercase);
            let is_hex = key.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit());
            let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
            found.extend((is_mixed && !is_hex && capitals >= 9 && changes_of_case(key) >= 12).then_some(span));
        }
    }
    found
}

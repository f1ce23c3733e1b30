//! Finds email and IP addresses.

use std::net::{IpAddr, SocketAddr};

use crate::found::{Span, is_listed, line_before, starts_word};

/// These end a file's name, as in `logo@2x.png` or `getty@tty1.service`, or that of a machine which takes no mail.
const OTHER_ENDINGS: &str = "png jpg jpeg gif svg webp service timer socket slice local localdomain lan internal";
/// WhatsApp's ids of people, groups and channels.
const CHAT_DOMAINS: &str = "g.us c.us s.whatsapp.net thread.v2 thread.tacv2 thread.skype unq.gbl.spaces";
const REMOTE_COMMANDS: &str = "ssh scp sftp rsync mosh autossh sshfs ssh-copy-id";
const COMMAND_REACH: usize = 160;

pub fn emails(text: &str) -> impl Iterator<Item = Span> {
    text.match_indices('@').filter_map(|(at, _)| {
        let in_name = |c: char| is_letter_or_digit(c) || "._%+-'".contains(c);
        let before = text[..at].trim_end_matches(in_name);
        let name = &text[before.len()..at];
        let name = name.strip_prefix(['n', 'r', 't']).filter(|_| before.ends_with('\\')).unwrap_or(name);
        let name = name.trim_start_matches(['.', '\'']);

        let domain = text[at + 1..].split(|c| !is_letter_or_digit(c) && c != '.' && c != '-').next()?;
        let domain = domain.trim_end_matches(['.', '-']);
        let span = at - name.len()..at + 1 + domain.len();
        (!name.is_empty() && takes_mail(domain) && name != "git" && !is_login(text, &span)).then_some(span)
    })
}

fn takes_mail(domain: &str) -> bool {
    let Some((_, top_level)) = domain.rsplit_once('.') else { return false };
    // As in `left-pad@1.3.0-rc.next`.
    let is_version =
        matches!(domain.trim_start_matches(|c: char| c.is_ascii_digit()).as_bytes(), [b'.', b'0'..=b'9', ..]);
    top_level.len() >= 2
        && top_level.starts_with(char::is_alphabetic)
        && !(is_version || is_listed(top_level, OTHER_ENDINGS) || is_listed(domain, CHAT_DOMAINS))
}

/// Whether this `user@host` names a machine: in a URL, before a remote path, or in a command such as `ssh`.
fn is_login(text: &str, span: &Span) -> bool {
    let before = line_before(text, span.start, COMMAND_REACH);
    let in_url = before.rsplit_once("://").is_some_and(|(_, user)| !user.contains([' ', '/', '"', '?', ',', '\t']));
    if in_url
        || matches!(
            text.as_bytes()[span.end..],
            [b':', b'/' | b'~', ..] | [b'\'', b's', b' ', b'p', b'a', b's', b's', ..]
        )
    {
        return true;
    }
    let words: Vec<_> = before.split([' ', '`', '"', '\'', '(']).filter(|word| !word.is_empty()).collect();
    let Some(command) = words.iter().rposition(|word| REMOTE_COMMANDS.split(' ').any(|known| known == *word)) else {
        return false;
    };
    // Prose after the word `ssh` is neither an option, nor an option's value, nor a path.
    let has_path = text[span.end..].starts_with(':');
    words[command..].windows(2).all(|pair| {
        let is_path = pair[1].trim_end_matches(['.', ',']).contains(['/', '.']);
        !pair[1].ends_with([';', '&', '|']) && (has_path || is_path || pair.iter().any(|word| word.starts_with('-')))
    })
}

/// Of the scripts that put spaces between words. In the others, a whole sentence would count as part of an address.
fn is_letter_or_digit(c: char) -> bool {
    c.is_alphanumeric() && !('\u{0e00}'..'\u{10a0}').contains(&c) && c < '\u{2e80}'
}

pub fn ip_addresses(text: &str) -> impl Iterator<Item = Span> {
    let is_part = |byte: &u8| byte.is_ascii_hexdigit() || matches!(byte, b'.' | b':');
    let mut end = 0;
    text.as_bytes().chunk_by(move |a, b| is_part(a) == is_part(b)).filter_map(move |run| {
        let start = end;
        end += run.len();
        let run = str::from_utf8(run).ok()?.trim_end_matches('.');
        let run = run.strip_suffix(':').filter(|run| !run.ends_with(':')).unwrap_or(run);
        // An IPv4 address may follow a label whose last letters are hex digits too, as in `source:10.0.0.1`.
        let after_label = run.split_once(':').map_or(run, |(_, rest)| rest);
        let is_address = |text: &&str| text.parse::<IpAddr>().is_ok() || text.parse::<SocketAddr>().is_ok();
        let address = [run, after_label].into_iter().find(is_address)?;
        let span = start + run.len() - address.len()..start + run.len();
        // Without these, `std::fs` would hold the address `d::f`.
        let is_whole = starts_word(text, span.start) && !text[span.end..].starts_with(char::is_alphanumeric);
        (is_whole && address.contains(|c: char| c.is_ascii_digit())).then_some(span)
    })
}

//! Finds email and IP addresses.

use std::net::{IpAddr, SocketAddr};

use crate::found::{Span, starts_word};

/// These end a file's name, as in `logo@2x.png` or `getty@tty1.service`, and no domain.
const FILE_ENDINGS: [&str; 9] = ["png", "jpg", "jpeg", "gif", "svg", "webp", "service", "timer", "socket"];

pub fn emails(text: &str) -> impl Iterator<Item = Span> {
    text.match_indices('@').filter_map(|(at, _)| {
        let in_name = |c: char| is_letter_or_digit(c) || "._%+-'".contains(c);
        let before = text[..at].trim_end_matches(in_name);
        let name = &text[before.len()..at];
        let name = name.strip_prefix(['n', 'r', 't']).filter(|_| before.ends_with('\\')).unwrap_or(name);
        let name = name.trim_start_matches(['.', '\'']);

        let domain = text[at + 1..].split(|c| !is_letter_or_digit(c) && c != '.' && c != '-').next()?;
        let domain = domain.trim_end_matches(['.', '-']);
        // This leaves a package's version alone, as in `left-pad@1.3.0`.
        let (_, top_level) = domain.rsplit_once('.')?;
        let is_address = !name.is_empty() && top_level.len() >= 2 && top_level.starts_with(char::is_alphabetic);
        let is_git_remote = name == "git";
        (is_address && !is_git_remote && !FILE_ENDINGS.contains(&top_level))
            .then(|| at - name.len()..at + 1 + domain.len())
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

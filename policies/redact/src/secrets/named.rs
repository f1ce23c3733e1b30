//! Finds the value that follows a secret's name, as config files, commands, headers and people join the two.

use super::names::Name;
use super::values::{Link, Value, is_reference};
use crate::found::{Span, is_listed, line_before};

/// A value that is no secret may hold the name of one, as a quoted command does. A longer one is not read again.
pub const LONGEST_REREAD: usize = 512;
const SCHEMES: &str = "bearer basic bot token digest negotiate ntlm apikey";
/// Words for "is", in the commonest languages.
const VERBS: &str = "is was to now ist lautet est es è é är jest - ->";
const MOST_WORDS_BETWEEN: usize = 6;
const REACH: usize = 120;

/// The value that this word introduces, and whether it is a secret.
pub fn after(text: &str, word: Span) -> Option<(Span, bool)> {
    let written = &text[word.clone()];
    let at = |rest: &str| text.len() - rest.len();
    if let Some(start) = in_command(text, &word) {
        let value = Value::read(text, start, "");
        return Some((value.span.clone(), value.is_secret(Name::Password, Link::Assigned, true)));
    }
    if ["bearer", "basic"].iter().any(|scheme| scheme.eq_ignore_ascii_case(written))
        && text[word.end..].starts_with(' ')
    {
        let value = Value::read(text, word.end + 1, ",;");
        let is_long = value.span.len() >= 18 && written == "Bearer";
        return Some((
            value.span.clone(),
            value.is_secret(Name::Key, if is_long { Link::Assigned } else { Link::Loose }, true),
        ));
    }
    let name = Name::of(written).filter(|_| !written.ends_with('.'))?;
    let before = text.as_bytes()[..word.start].last();
    let rest = text[word.end..].trim_start_matches(['"', '\'', '`', '\\', ']', '*', ' ', '\t']);
    let is_tight = text[word.end..].starts_with('=') && !text[word.end + 1..].starts_with(' ');
    let in_query = is_tight && (matches!(before, Some(b'?' | b'&')) || is_form(&text[word.end..]));
    let (start, link, enders) = if let Some(value) = after_sign(rest) {
        let enders = if in_query {
            "&#"
        } else if before == Some(&b';') || is_list(value) {
            ";"
        } else {
            ""
        };
        (at(without_scheme(value)), Link::Assigned, enders)
    } else if let Some(value) = rest.strip_prefix('>').filter(|_| matches!(before, Some(b'<' | b'"'))) {
        (at(value), Link::Assigned, "<")
    } else if let Some(value) = rest.trim_start().strip_prefix("value").and_then(after_sign) {
        (at(value), Link::Assigned, "")
    } else if let Some(value) = rest.strip_prefix(',').map(str::trim_start).filter(|it| it.starts_with(['"', '\''])) {
        (at(value), Link::Loose, "")
    } else if let Some(value) = text[word.end..].strip_prefix("'s ") {
        (at(value), Link::Loose, "")
    } else if text[word.end..].starts_with([' ', '\t']) {
        let value = text[word.end..].trim_start_matches([' ', '\t']);
        let is_field = written.starts_with("--")
            || written == "requirepass"
            || line_before(text, word.start, REACH).contains("login ");
        match is_field {
            true if value.starts_with('-') || value.starts_with("or ") || value.starts_with("and ") => return None,
            true => (at(value), Link::Assigned, ""),
            false => in_sentence(value).map(|(value, link)| (at(value), link, ""))?,
        }
    } else {
        return None;
    };
    if name == Name::Parameter && !in_query && link == Link::Assigned && !written.eq_ignore_ascii_case("key") {
        return None;
    }
    let value = Value::read(text, start, enders);
    // A passphrase may read like a label on a form.
    if link == Link::Assigned && value.is_quoted && written.to_lowercase().ends_with("phrase") {
        return Some((value.span.clone(), !is_reference(&text[value.span])));
    }
    Some((value.span.clone(), value.is_secret(name, link, is_tight || written.starts_with("--"))))
}

/// What follows `=`, `:`, `:=` or `=>`, and any Markdown that closes the name.
fn after_sign(text: &str) -> Option<&str> {
    let rest = [":=", "=>", "=", ":"].into_iter().find_map(|sign| text.strip_prefix(sign))?;
    let is_comparison_or_path = rest.starts_with(['=', ':']);
    let rest = ["** ", "__ ", "* "].into_iter().find_map(|mark| rest.strip_prefix(mark)).unwrap_or(rest);
    let value = rest.trim_start_matches([' ', '\t']);
    (!is_comparison_or_path).then(|| value.strip_prefix("**").filter(|it| !it.starts_with('*')).unwrap_or(value))
}

fn without_scheme(value: &str) -> &str {
    let unquoted = value.trim_start_matches(['\\', '"', '\'']);
    let head = &unquoted[..unquoted.floor_char_boundary(12)];
    head.split_once(' ')
        .filter(|(scheme, _)| is_listed(scheme, SCHEMES))
        .map_or(value, |(it, _)| &unquoted[it.len() + 1..])
}

fn first_word(text: &str) -> &str {
    text[..text.floor_char_boundary(REACH)].split(char::is_whitespace).next().unwrap_or_default()
}

/// As in `password=…&next=…`.
fn is_form(text: &str) -> bool {
    first_word(text).split_once('&').is_some_and(|(_, next)| next.contains('='))
}

/// As in `Password=…;Encrypt=true`.
fn is_list(value: &str) -> bool {
    first_word(value).split_once(';').is_some_and(|(_, next)| next.contains('='))
}

/// As in "for the router is …". Without such a verb, only the next word can be the value.
fn in_sentence(text: &str) -> Option<(&str, Link)> {
    let mut rest = text;
    for between in 0..MOST_WORDS_BETWEEN {
        let word = first_word(rest);
        let Some(next) = rest[word.len()..].strip_prefix(' ').filter(|_| !word.ends_with(['.', '?', '!'])) else {
            break;
        };
        let is_followed = is_listed(first_word(next).trim_end_matches(':'), VERBS);
        if is_listed(word, VERBS) && !is_followed || word.ends_with(':') {
            let is_direct = between == 0 && matches!(word, "is" | "is:");
            return Some((next, if is_direct { Link::Stated } else { Link::Loose }));
        }
        if between == 0 && word.contains(|c: char| c.is_ascii_digit()) {
            break;
        }
        rest = next;
    }
    Some((text, Link::Loose))
}

/// Where the password begins in `curl -u me:…`, `mysql -p…`, `sshpass -p …`, `redis-cli -a …` or `IDENTIFIED BY …`.
fn in_command(text: &str, word: &Span) -> Option<usize> {
    let (written, rest) = (&text[word.clone()], &text[word.end..]);
    if !written.starts_with('-') && !written.eq_ignore_ascii_case("by") {
        return None;
    }
    let line = line_before(text, word.start, REACH);
    let is_in = |commands: &[&str]| commands.iter().any(|command| line.contains(command));
    let next = rest.starts_with(' ').then_some(word.end + 1);
    match written {
        "-u" | "--user" if is_in(&["curl"]) => Some(next? + first_word(&rest[1..]).find(':')? + 1),
        "-p" if line.ends_with("sshpass ") || is_in(&["docker login", "mongo"]) => next,
        "-a" if is_in(&["redis-cli"]) => next,
        _ if written.starts_with("-p") && is_in(&["mysql", "mariadb"]) => Some(word.start + "-p".len()),
        _ => next.filter(|_| line.to_lowercase().ends_with("identified ")),
    }
}

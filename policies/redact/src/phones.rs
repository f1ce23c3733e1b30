//! Finds phone numbers. `phonelib` knows each country's prefixes and lengths, but many another number fits those too, so
//! a number must also be written or introduced as a phone number is.

use phonelib::{ParseError, PhoneFormat, PhoneNumber, PhoneNumberType};

use crate::found::{Span, ends_word, is_listed, line_before, starts_word};
use crate::regions::Region;

const DIGITS: std::ops::RangeInclusive<usize> = 7..=17;
const LONGEST_GAP: usize = 3;
const CUE_REACH: usize = 48;
/// Words that announce a phone number, in the commonest languages.
const CUES: &str = "tel tél tlf tfno telephone téléphone telefon telefono teléfono telefone telefoon phone phones ph mob \
    mobile mobil mobiel cell cellphone cellulare celular móvil handy portable landline fax call called calls calling ring \
    rang dial text sms whatsapp zap reach contact hotline appelle appeler rappeler anrufen ruf llama llamar chiama chiamare \
    ligue ligar bel zadzwoń 電話 电话 携帯 手机";
/// Words that announce a number of another kind.
const OTHER_CUES: &str = "id ids uid pid order invoice inv ref reference tracking parcel isbn issn ean upc gtin sku \
    serial account acct konto customer policy ticket case booking receipt transaction vat abn siret siren cnpj meter \
    version build port total amount balance size bytes timestamp chat user telegram bestellung bestellnummer rechnung \
    commande facture pedido factura ordine fattura";
/// The words between a cue and its number do not count.
const FILLERS: &str = "no nr num number numero número numéro n is the my me on at";

enum Cue {
    Phone,
    Other,
    None,
}

/// Digits in groups, with the signs between them.
struct Number<'a> {
    written: &'a str,
    groups: Vec<&'a str>,
    digits: String,
}

/// With no `regions`, a number with a trunk prefix counts whatever its country.
pub fn find(text: &str, regions: &[Region]) -> Vec<Span> {
    let (bytes, mut found, mut next) = (text.as_bytes(), Vec::<Span>::new(), 0);
    while let Some(offset) = bytes[next..].iter().position(u8::is_ascii_digit) {
        let digit = next + offset;
        let signs = match bytes[next..digit] {
            [.., b'(', b'+'] | [.., b'+', b'('] => 2,
            [.., b'(' | b'+'] => 1,
            _ => 0,
        };
        let follows_one = found.last().is_some_and(|last| last.end == next);
        // A bracket may hold the whole number, and is then no part of it.
        let starts = [digit - signs, digit - signs + 1].into_iter().take(1 + usize::from(bytes[digit - signs] == b'('));
        let span = starts.filter(|&start| starts_word(text, start)).find_map(|start| {
            let is_inside = !follows_one && continues_number(&bytes[..start]);
            // Within a row of numbers, only a prefix or an area code can begin one. A large table is thus passed quickly.
            if is_inside
                && !matches!(bytes[start..], [b'+' | b'(', ..] | [b'0', b'0'..=b'9', ..] | [_, _, _, b'-' | b'.', ..])
            {
                return None;
            }
            let ends = ends(bytes, digit);
            let cue = ends.first().map(|_| cue(text, start))?;
            let is_phone = |&&end: &&usize| {
                let is_whole = !is_inside && Some(&end) == ends.last();
                let is_other = is_amount(&text[end..]) || is_glued(&bytes[..start]) && !matches!(cue, Cue::Phone);
                !is_other && Number::new(&text[start..end]).is_phone(&cue, is_whole, regions)
            };
            ends.iter().rev().find(is_phone).map(|&end| start..end)
        });
        let digits_end = digit + bytes[digit..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        next = span.as_ref().map_or(digits_end, |span| span.end);
        found.extend(span);
    }
    found
}

/// Where a number whose first digit is here may end, the nearest first. The last may have too many digits.
fn ends(text: &[u8], first: usize) -> Vec<usize> {
    let (mut ends, mut digits, mut gap) = (Vec::new(), 0, 0);
    for (at, byte) in text.iter().enumerate().skip(first) {
        (digits, gap) = if byte.is_ascii_digit() { (digits + 1, 0) } else { (digits, gap + 1) };
        let is_gap = b" -./()".contains(byte) && gap <= LONGEST_GAP && !matches!(text[..=at], [.., b'.' | b' ', b' ']);
        if gap > 0 && !is_gap {
            break;
        }
        if gap == 0 && digits >= *DIGITS.start() && ends_word(text, at + 1) || digits > *DIGITS.end() {
            ends.push(at + 1);
        }
        if digits > *DIGITS.end() {
            break;
        }
    }
    ends
}

fn continues_number(before: &[u8]) -> bool {
    matches!(before, [.., b'0'..=b'9', b' '])
}

/// As in `INV-0123456789`, a path, a fraction or a price.
fn is_glued(before: &[u8]) -> bool {
    matches!(before, [.., b'#' | b'_' | b'$' | b'@'] | [.., b'0'..=b'9', b'.' | b':'])
        || matches!(before, [.., last, b'-' | b'/'] if last.is_ascii_alphanumeric())
}

/// Whether what follows makes a number a sum, a time, a file's name or the start of a chat's id.
fn is_amount(after: &str) -> bool {
    let unit = after.trim_start_matches(' ').split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    matches!(after.as_bytes(), [b'@' | b'_' | b'%', ..] | [b':' | b'.', b'0'..=b'9', ..] | [b'.', b'a'..=b'z', ..])
        || matches!(after.as_bytes(), [b',', b'0'..=b'9', b'0'..=b'9', rest @ ..] if ends_word(rest, 0))
        || after.trim_start_matches(' ').starts_with(['€', '£', '$', '¥', '₹'])
        || is_listed(unit, "eur usd gbp chf pln sek nok dkk kr zł euro euros bytes kb mb ms km kwh")
}

/// The nearest word that says what a number is. Only one right before it can say that it is no phone number.
fn cue(text: &str, start: usize) -> Cue {
    let before = line_before(text, start, CUE_REACH).to_lowercase();
    let words =
        before.rsplit(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty() && !is_listed(word, FILLERS));
    for (distance, word) in words.enumerate() {
        if is_listed(word, CUES) || word.ends_with("phone") || word.ends_with("phonenumber") {
            return Cue::Phone;
        }
        if is_listed(word, OTHER_CUES) || ["userid", "chatid", "senderid", "orderid"].contains(&word) {
            return if distance == 0 { Cue::Other } else { Cue::None };
        }
    }
    Cue::None
}

impl<'a> Number<'a> {
    fn new(written: &'a str) -> Self {
        let groups: Vec<_> = written.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty()).collect();
        Self { written, digits: groups.concat(), groups }
    }

    /// `is_whole` is false if more digits stand beside it, as in a table.
    fn is_phone(&self, cue: &Cue, is_whole: bool, regions: &[Region]) -> bool {
        let is_balanced = self.written.matches('(').count() == self.written.matches(')').count();
        if !is_balanced || !DIGITS.contains(&self.digits.len()) || self.is_date_or_decimal() {
            return false;
        }
        if self.written.trim_start_matches('(').starts_with('+') {
            return fits_plan(PhoneNumber::try_parse(&self.written.replacen("(+", "+(", 1)));
        }
        let is_grouped = self.groups.len() > 1;
        match cue {
            Cue::Other => false,
            _ if self.is_north_american() => true,
            _ if self.digits.starts_with("00") => {
                (is_grouped || self.digits.len() >= 13) && fits_plan(PhoneNumber::try_parse(self.written))
            }
            Cue::Phone if is_whole && (8..=13).contains(&self.digits.len()) && (is_grouped || self.has_trunk()) => true,
            _ if regions.is_empty() => {
                let is_announced = matches!(cue, Cue::Phone) && is_whole;
                (10..=11).contains(&self.digits.len()) && (is_announced || is_grouped && self.has_trunk())
            }
            _ => regions.iter().any(|&region| self.is_national(region, matches!(cue, Cue::Phone), is_whole)),
        }
    }

    fn has_trunk(&self) -> bool {
        self.digits.starts_with('0') && self.groups[0].len() > 1
    }

    fn is_north_american(&self) -> bool {
        let lengths: Vec<_> = self.groups.iter().map(|group| group.len()).collect();
        let is_laid_out = lengths == [3, 3, 4] || lengths == [1, 3, 3, 4] && self.digits.starts_with('1');
        is_laid_out && self.written.contains(['-', '.', '('])
    }

    fn is_national(&self, Region(country): Region, is_announced: bool, is_whole: bool) -> bool {
        let parse = || PhoneNumber::try_parse_with_country(self.written, country.code).ok();
        if self.has_trunk() {
            return (9..=12).contains(&self.digits.len()) && parse().is_some();
        }
        let Some(number) = is_whole.then(parse).flatten() else { return false };
        // India's plan has a trunk prefix, which people leave out of mobile numbers.
        let needs_trunk =
            number.format(PhoneFormat::National).trim_start_matches('(').starts_with('0') && country.code != "IN";
        let is_in_use = number.phone_type() != PhoneNumberType::Unknown && number.country_code() == country.prefix;
        let is_written_so = self.groups.len() > 1 && !self.written.contains('/') && self.digits.len() >= 8;
        is_announced || is_written_so && is_in_use && !needs_trunk
    }

    /// Also an IP address, or a number with dots between its thousands.
    fn is_date_or_decimal(&self) -> bool {
        let lengths: Vec<_> = self.groups.iter().map(|group| group.len()).collect();
        let is_year = |group: &str| group.starts_with("19") || group.starts_with("20");
        let are_small = |at: usize| self.groups[at..at + 2].iter().all(|group| *group <= "31");
        let has_only_dots = !self.written.contains([' ', '-', '(']) && self.written.contains('.');
        match lengths[..] {
            [4, 2, 2, ..] if is_year(self.groups[0]) && are_small(1) => true,
            [1 | 2, 1 | 2, 4, ..] if is_year(self.groups[2]) && are_small(0) => true,
            [4, 4] => self.groups.iter().all(|group| is_year(group)),
            [_, _] | [1..=3, 1..=3, 1..=3, 1..=3] | [1..=3, 3, 3] => has_only_dots && !self.has_trunk(),
            _ => false,
        }
    }
}

/// People mistype and invent area codes, and such a number is private all the same.
fn fits_plan(parsed: Result<PhoneNumber, ParseError>) -> bool {
    matches!(parsed, Ok(_) | Err(ParseError::InvalidAreaCode | ParseError::InvalidExchange))
}

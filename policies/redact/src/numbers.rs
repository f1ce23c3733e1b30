//! Finds card, bank account and social security numbers. A checksum or a layout tells each from other numbers.

use crate::found::{Kind, Span, ends_word, line_before, starts_word};

/// Each country that has IBANs, with their length.
const IBAN_LENGTHS: &str = "AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27 \
    DK18 DO28 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28 IE22 IL23 IQ23 IS26 IT27 \
    JO30 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22 MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15 OM23 PK24 \
    PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24 SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 \
    XK20 YE30";
const CARD_LAYOUTS: [&[usize]; 8] =
    [&[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4], &[4, 4, 4, 3], &[16], &[15], &[14]];
const CUE_REACH: usize = 40;

pub fn find(text: &str) -> Vec<(Span, Kind)> {
    let (bytes, mut found, mut next) = (text.as_bytes(), Vec::new(), 0);
    while let Some(offset) = bytes[next..].iter().position(u8::is_ascii_digit) {
        let digit = next + offset;
        let mut add =
            |start: usize, length: Option<usize>, kind| found.extend(length.map(|it| (start..start + it, kind)));
        if matches!(bytes[..digit], [.., first, second] if first.is_ascii_alphabetic() && second.is_ascii_alphabetic())
            && starts_word(text, digit - 2)
        {
            add(digit - 2, iban(&bytes[digit - 2..]), Kind::Iban);
        }
        // The digits of a fraction are no number of their own.
        if starts_word(text, digit) && !matches!(bytes[..digit], [.., b'0'..=b'9', b'.']) {
            add(digit, card(&bytes[digit..]), Kind::Card);
            add(digit, ssn(text, digit), Kind::Ssn);
        }
        next = digit + bytes[digit..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    }
    found
}

/// The length of the number with which the text begins, if its groups have these sizes and one of these signs between.
fn laid_out(text: &[u8], groups: &[usize], separators: &[u8]) -> Option<usize> {
    let mut end = 0;
    for &size in groups {
        if end > 0 {
            end += text.get(end).is_some_and(|sign| separators.contains(sign)).then_some(1)?;
        }
        end += text.get(end..end + size)?.iter().all(u8::is_ascii_digit).then_some(size)?;
    }
    ends_word(text, end).then_some(end)
}

fn ssn(text: &str, start: usize) -> Option<usize> {
    let number = &text.as_bytes()[start..];
    let is_announced = |_: &usize| {
        let before = line_before(text, start, CUE_REACH).to_lowercase();
        before.contains("ssn") || before.contains("social")
    };
    let bare = || laid_out(number, &[3, 2, 4], b" .").or_else(|| laid_out(number, &[9], b"")).filter(is_announced);
    laid_out(number, &[3, 2, 4], b"-").or_else(bare)
}

fn card(text: &[u8]) -> Option<usize> {
    CARD_LAYOUTS.iter().filter_map(|groups| laid_out(text, groups, b" -.")).find(|&length| {
        let digits: Vec<_> = text[..length].iter().copied().filter(u8::is_ascii_digit).collect();
        let has_issuer = matches!(
            (digits.len(), &digits[..]),
            (14, [b'3', b'0' | b'6' | b'8', ..])
                | (15, [b'3', b'4' | b'7', ..])
                | (16 | 19, [b'2', b'2'..=b'7', ..] | [b'3', b'5', ..] | [b'4'..=b'6', ..] | [b'8', b'1' | b'2', ..])
        );
        has_issuer && passes_luhn(&digits)
    })
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weighted = digits.iter().rev().zip([1, 2].into_iter().cycle());
    let products = weighted.map(|(digit, weight)| u32::from(digit - b'0') * weight);
    products.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}

fn iban(text: &[u8]) -> Option<usize> {
    let mut countries = IBAN_LENGTHS.as_bytes().chunks(5);
    let country = countries.find(|entry| entry[..2].eq_ignore_ascii_case(&text[..2]))?;
    let length = str::from_utf8(&country[2..4]).ok()?.parse().ok()?;
    let written = text.iter().enumerate().take(2 * length).filter(|(_, byte)| !b" -".contains(byte));
    let (places, symbols): (Vec<usize>, Vec<u8>) = written.take(length).unzip();
    let end = places.last()? + 1;
    (symbols.len() == length && ends_word(text, end) && remainder_of_97(&symbols)? == 1).then_some(end)
}

/// None if a symbol is neither a letter nor a digit.
fn remainder_of_97(iban: &[u8]) -> Option<u32> {
    let (country_and_check, account) = iban.split_at(4);
    account.iter().chain(country_and_check).try_fold(0, |rest, &symbol| {
        let value = char::from(symbol).to_digit(36)?;
        Some((rest * if value < 10 { 10 } else { 100 } + value) % 97)
    })
}

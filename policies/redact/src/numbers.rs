//! Finds phone, card, bank account and social security numbers. A checksum or a layout tells each from other numbers.

use crate::found::{Kind, Span, starts_word};

/// Gives the length of the number with which the text begins, if it is of the matcher's kind.
type Matcher = fn(&[u8]) -> Option<usize>;

const AT_FIRST_DIGIT: [(Matcher, Kind); 3] =
    [(card, Kind::Card), (ssn, Kind::Ssn), (north_american_phone, Kind::Phone)];

pub fn find(text: &str) -> Vec<(Span, Kind)> {
    let (bytes, mut found, mut next) = (text.as_bytes(), Vec::new(), 0);
    while let Some(offset) = bytes[next..].iter().position(u8::is_ascii_digit) {
        let digit = next + offset;
        let mut try_at = |start: usize, matcher: Matcher, kind| {
            let length = starts_word(text, start).then(|| matcher(&bytes[start..])).flatten();
            found.extend(length.map(|length| (start..start + length, kind)));
        };
        match bytes[..digit] {
            [.., b'+'] => try_at(digit - 1, international_phone, Kind::Phone),
            [.., b'('] => try_at(digit - 1, north_american_phone, Kind::Phone),
            [.., b'A'..=b'Z', b'A'..=b'Z'] => try_at(digit - 2, iban, Kind::Iban),
            _ => {}
        }
        // The digits of a fraction are no number of their own.
        if !matches!(bytes[..digit], [.., b'0'..=b'9', b'.']) {
            AT_FIRST_DIGIT.into_iter().for_each(|(matcher, kind)| try_at(digit, matcher, kind));
        }
        next = digit + bytes[digit..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    }
    found
}

fn ends_word(text: &[u8], at: usize) -> bool {
    !text.get(at).is_some_and(u8::is_ascii_alphanumeric)
}

/// In a layout, `#` stands for a digit.
fn laid_out(text: &[u8], layouts: &[&str]) -> Option<usize> {
    let fits = |layout: &&&str| {
        let agrees = |(wanted, byte): (u8, &u8)| if wanted == b'#' { byte.is_ascii_digit() } else { wanted == *byte };
        text.len() >= layout.len() && layout.bytes().zip(text).all(agrees) && ends_word(text, layout.len())
    };
    layouts.iter().find(fits).map(|layout| layout.len())
}

fn ssn(text: &[u8]) -> Option<usize> {
    laid_out(text, &["###-##-####"])
}

fn north_american_phone(text: &[u8]) -> Option<usize> {
    laid_out(text, &["(###) ###-####", "(###)###-####", "###-###-####", "###.###.####"])
}

/// Reads up to `most` of the bytes that `is_symbol` accepts, skipping separators. Gives the longest reading that ends a
/// word and that `is_valid` accepts, since another number may follow.
fn grouped(
    text: &[u8],
    most: usize,
    is_symbol: fn(&u8) -> bool,
    separators: &[u8],
    is_valid: fn(&[u8]) -> bool,
) -> Option<usize> {
    let (mut symbols, mut longest, mut gap) = (Vec::with_capacity(most), None, 0);
    for (at, byte) in text.iter().enumerate() {
        if is_symbol(byte) && symbols.len() < most {
            symbols.push(*byte);
            gap = 0;
            longest = (ends_word(text, at + 1) && is_valid(&symbols)).then_some(at + 1).or(longest);
        } else if separators.contains(byte) && gap < 2 {
            gap += 1;
        } else {
            break;
        }
    }
    longest
}

fn international_phone(text: &[u8]) -> Option<usize> {
    // Every North American number has eleven digits, so a timestamp on a diff's added line is none. Nor is a date.
    let is_valid = |digits: &[u8]| match digits[0] {
        b'0' => false,
        b'1' => digits.len() == 11,
        _ => digits.len() >= 9,
    };
    let is_date = laid_out(text, &["+####-##-##"]).is_some();
    grouped(&text[1..], 15, u8::is_ascii_digit, b" -.()", is_valid).filter(|_| !is_date).map(|length| length + 1)
}

fn card(text: &[u8]) -> Option<usize> {
    const LAYOUTS: [&str; 6] = [
        "################",
        "#### #### #### ####",
        "####-####-####-####",
        "###############",
        "#### ###### #####",
        "####-######-#####",
    ];
    let length = laid_out(text, &LAYOUTS)?;
    let digits: Vec<_> = text[..length].iter().copied().filter(u8::is_ascii_digit).collect();
    let has_issuer = matches!(
        (digits.len(), &digits[..]),
        (15, [b'3', b'4' | b'7', ..]) | (16, [b'2', b'2'..=b'7', ..] | [b'3', b'5', ..] | [b'4'..=b'6', ..])
    );
    (has_issuer && passes_luhn(&digits)).then_some(length)
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weighted = digits.iter().rev().zip([1, 2].into_iter().cycle());
    let products = weighted.map(|(digit, weight)| u32::from(digit - b'0') * weight);
    products.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}

fn iban(text: &[u8]) -> Option<usize> {
    let is_symbol = |byte: &u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
    grouped(text, 34, is_symbol, b" ", |symbols| symbols.len() >= 15 && passes_mod_97(symbols))
}

fn passes_mod_97(iban: &[u8]) -> bool {
    let (country_and_check, account) = iban.split_at(4);
    let values = account.iter().chain(country_and_check).filter_map(|&symbol| char::from(symbol).to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

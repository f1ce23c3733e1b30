//! The countries whose national phone numbers are looked for.

use phonelib::Country;
use serde::Deserialize;

/// Each country's code and then its zones' cities, from the tz database's `zone.tab`, with ICU's older spellings.
const ZONES: &str = include_str!("zones.txt");

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Region(pub &'static Country);

impl TryFrom<String> for Region {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let code = written.trim().to_uppercase();
        let country = phonelib::country_by_code(if code == "UK" { "GB" } else { &code });
        country.map(Self).ok_or_else(|| format!("unknown region `{written}`, expected a country's code such as GB"))
    }
}

impl Region {
    /// None for a zone such as UTC.
    pub fn of_time_zone(zone: &str) -> Option<Self> {
        let (_, city) = zone.trim().rsplit_once('/')?;
        let mut earlier = ZONES.split_ascii_whitespace().rev().skip_while(|word| !word.eq_ignore_ascii_case(city));
        earlier.find(|word| word.len() == 2).and_then(phonelib::country_by_code).map(Self)
    }
}

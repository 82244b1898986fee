//! C's `localtime`, `gmtime`, `mktime` and `strftime`, for the years -9999 to 9999.

use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil};

use super::bytes::Scan;

/// What may follow a `%` in C99, alone and after an `E` or an `O`.
const CONVERSIONS: &[u8] = b"aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyYzZ%";
const AFTER_E: &[u8] = b"cCxXyY";
const AFTER_O: &[u8] = b"deHImMSuUVwWy";

/// Seconds since 1970 began.
pub fn now() -> i64 {
    Timestamp::now().as_second()
}

/// An instant in a time zone.
pub struct Time(ZonedDateTime);

#[derive(Debug, PartialEq, Eq)]
pub enum FormatError<'t> {
    /// The template from after a `%` that starts no conversion.
    Conversion(&'t [u8]),
    /// The time has no such form.
    Unrepresentable,
}

impl Time {
    /// In UTC or the system's zone. `None` if it is out of range.
    pub fn at(seconds: i64, is_utc: bool) -> Option<Time> {
        let zone = if is_utc { TimeZone::UTC } else { TimeZone::system() };
        Some(Time(Timestamp::from_second(seconds).ok()?.to_zoned_datetime(zone)))
    }

    /// From a year, month and day, and an hour, minute and second, in the system's zone. A part that
    /// is out of its range carries into the next. Of a time that occurs twice, it is the first unless
    /// `prefers_later`.
    pub fn local(date: [i64; 3], clock: [i64; 3], prefers_later: bool) -> Option<Time> {
        let ([year, month, day], [hour, minute, second]) =
            (date.map(i128::from), clock.map(i128::from));
        let months = 12 * year + month - 1;
        let seconds = 3600 * (24 * (day - 1) + hour) + 60 * minute + second;
        let (year, month) = (months.div_euclid(12).try_into().ok()?, months.rem_euclid(12) as i8);
        let start = civil::Date::new(year, month + 1, 1).ok()?.at(0, 0, 0, 0);
        let local = start.checked_add(SignedDuration::from_secs(seconds.try_into().ok()?)).ok()?;
        let ambiguous = TimeZone::system().into_ambiguous_zoned_datetime(local);
        if prefers_later { ambiguous.later() } else { ambiguous.compatible() }.ok().map(Time)
    }

    /// Since 1970 began.
    pub fn seconds(&self) -> i64 {
        self.0.timestamp().as_second()
    }

    /// The year, the month and the day. January 1 is the first of both.
    pub fn date(&self) -> [i64; 3] {
        [self.0.year().into(), self.0.month().into(), self.0.day().into()]
    }

    /// The hour, the minute and the second.
    pub fn clock(&self) -> [i64; 3] {
        [self.0.hour(), self.0.minute(), self.0.second()].map(i64::from)
    }

    /// Counts from one.
    pub fn day_of_year(&self) -> i64 {
        self.0.day_of_year().into()
    }

    pub fn days_since_sunday(&self) -> i64 {
        self.0.weekday().to_sunday_zero_offset().into()
    }

    /// Whether daylight is being saved.
    pub fn is_summer(&self) -> bool {
        self.0.time_zone().to_offset_info(self.0.timestamp()).dst().is_dst()
    }

    /// `strftime`
    pub fn format<'t>(&self, mut template: &'t [u8]) -> Result<Vec<u8>, FormatError<'t>> {
        let (mut out, parts) = (Vec::new(), BrokenDownTime::from(&self.0));
        let config = Config::new().custom(PosixCustom::new());
        while let Some(plain) = template.until(b'%') {
            out.extend_from_slice(plain);
            let letter;
            (letter, template) = match template {
                [b'E', letter, rest @ ..] if AFTER_E.contains(letter) => (*letter, rest),
                [b'O', letter, rest @ ..] if AFTER_O.contains(letter) => (*letter, rest),
                [letter, rest @ ..] if CONVERSIONS.contains(letter) => (*letter, rest),
                wrong => return Err(FormatError::Conversion(wrong)),
            };
            let text = parts.to_string_with_config(&config, [b'%', letter]);
            out.extend(text.or(Err(FormatError::Unrepresentable))?.bytes());
        }
        out.extend_from_slice(template);
        Ok(out)
    }
}

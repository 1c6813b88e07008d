//! Timestamps and durations.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::conversions::conversion_error;
use super::{Overload, compile_regex};
use crate::Value::{self, Duration, Int, String as Text};
use crate::{Error, Outcome};

const RFC_3339: &str = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d(\.\d+)?(Z|[+-]\d\d:\d\d)$";

/// The overloads of one field of a timestamp: in UTC, and in a time zone.
macro_rules! time_overloads {
    ($($name:literal => $field:expr,)* ; $($other:expr,)*) => {&[
        $(
            overload!(method $name, [Value::Timestamp(time)] => time.field("UTC", $field)?),
            overload!(method $name, [Value::Timestamp(time), Text(zone)] => time.field(zone, $field)?),
        )*
        $($other,)*
    ]};
}

pub(super) const OVERLOADS: &[Overload] = time_overloads![
    "getFullYear" => |time| time.year(),
    "getMonth" => |time| (time.month() - 1).into(),
    "getDate" => |time| time.day().into(),
    "getDayOfMonth" => |time| (time.day() - 1).into(),
    "getDayOfWeek" => |time| time.weekday().to_sunday_zero_offset().into(),
    "getDayOfYear" => |time| time.day_of_year() - 1,
    "getHours" => |time| time.hour().into(),
    "getMinutes" => |time| time.minute().into(),
    "getSeconds" => |time| time.second().into(),
    "getMilliseconds" => |time| time.millisecond(),
    ;
    overload!(function "timestamp", [time @ Value::Timestamp(_)] => time.clone()),
    overload!(function "timestamp", [Text(text)] => {
        Timestamp::parse(text).ok_or_else(|| conversion_error("google.protobuf.Timestamp"))?
    }),
    overload!(function "timestamp", [Int(seconds)] => EPOCH.add(SignedDuration::from_secs(*seconds))?),
    overload!(function "duration", [Duration(length)] => *length),
    overload!(function "duration", [Text(text)] => {
        parse_duration(text).ok_or_else(|| conversion_error("google.protobuf.Duration"))?
    }),
    overload!(method "getHours", [Duration(length)] => length.as_hours()),
    overload!(method "getMinutes", [Duration(length)] => length.as_mins()),
    overload!(method "getSeconds", [Duration(length)] => length.as_secs()),
    overload!(method "getMilliseconds", [Duration(length)] => length.as_millis() as i64),
    overload!(function "-_", [Duration(length)] => duration(length.checked_neg())?),
    overload!(function "_+_", [Duration(left), Duration(right)] => duration(left.checked_add(*right))?),
    overload!(function "_+_", [Value::Timestamp(time), Duration(length)] => time.add(*length)?),
    overload!(function "_+_", [Duration(length), Value::Timestamp(time)] => time.add(*length)?),
    overload!(function "_-_", [Duration(left), Duration(right)] => duration(left.checked_sub(*right))?),
    overload!(function "_-_", [Value::Timestamp(time), Duration(length)] => time.add(-*length)?),
    overload!(function "_-_", [Value::Timestamp(left), Value::Timestamp(right)] => {
        duration(Some(left.instant.duration_since(right.instant)))?
    }),
];

/// A moment, and the offset that it was written with.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    pub(crate) instant: jiff::Timestamp,
    offset: Offset,
}

const EPOCH: Timestamp = Timestamp { instant: jiff::Timestamp::UNIX_EPOCH, offset: Offset::UTC };

impl Timestamp {
    pub(super) fn parse(text: &str) -> Option<Self> {
        compile_regex(RFC_3339).ok()?.find(text)?;
        Some(Self { instant: text.parse().ok()?, offset: Pieces::parse(text).ok()?.to_numeric_offset()? })
    }

    fn add(self, length: SignedDuration) -> Outcome<Self> {
        let instant = self.instant.checked_add(length).ok().filter(|sum| Offset::UTC.to_datetime(*sum).year() >= 1);
        Ok(Self { instant: instant.ok_or_else(|| Error::new("timestamp overflow"))?, ..self })
    }

    /// `zone` is a name such as `Europe/Paris`, or an offset such as `-08:00`.
    fn field(self, zone: &str, field: fn(DateTime) -> i16) -> Outcome<i64> {
        let fixed = |(hours, minutes): (&str, &str)| {
            let sign = if hours.starts_with('-') { -1 } else { 1 };
            let minutes = i32::from(hours.parse::<i8>().ok()?) * 60 + sign * i32::from(minutes.parse::<u8>().ok()?);
            Offset::from_seconds(minutes * 60).ok().map(TimeZone::fixed)
        };
        let found = zone.split_once(':').map_or_else(|| TimeZone::get(zone).ok(), fixed);
        let found = found.ok_or_else(|| Error::new(format!("unknown time zone {zone}")))?;
        Ok(field(found.to_datetime(self.instant)).into())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.offset {
            Offset::UTC => self.instant.fmt(f),
            offset => self.instant.display_with_offset(offset).fmt(f),
        }
    }
}

/// A duration holds as many nanoseconds as an `int`.
pub(super) fn duration(result: Option<SignedDuration>) -> Outcome {
    let result = result.filter(|length| i64::try_from(length.as_nanos()).is_ok());
    result.map(Duration).ok_or_else(|| Error::new("integer overflow"))
}

/// Go's notation, such as `1h30m` or `-1.5s`.
fn parse_duration(text: &str) -> Option<SignedDuration> {
    let is_in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let mut nanos: i64 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_in_number(c))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_in_number).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(12)];
        let digits: i128 = [whole, fraction].concat().parse().ok()?;
        let part = digits.checked_mul(unit.into())? / 10_i128.pow(fraction.len() as u32);
        nanos = nanos.checked_add(part.try_into().ok()?)?;
        if rest.is_empty() {
            return Some(SignedDuration::from_nanos(if text.starts_with('-') { -nanos } else { nanos }));
        }
    }
}

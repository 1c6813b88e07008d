//! Quantities, such as `250m` and `1.5Gi`.

use std::cmp::Ordering;

use super::Overload;
use crate::Value::{self, Int, String as Text};
use crate::{Error, Outcome};

const NANO: i32 = -9;
const BAD_FORM: &str = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'";

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(function "quantity", Scan, [Text(text)] => Quantity::parse(text)?),
    overload!(function "isQuantity", Scan, [Text(text)] => Quantity::parse(text).is_ok()),
    overload!(function "sign", [Value::Quantity(quantity)] => quantity.nanos.cmp(&0)),
    overload!(method "sign", [Value::Quantity(quantity)] => quantity.nanos.cmp(&0)),
    overload!(method "isInteger", [Value::Quantity(quantity)] => quantity.as_integer().is_some()),
    overload!(method "asInteger", [Value::Quantity(quantity)] => {
        quantity.as_integer().ok_or_else(|| Error::new("cannot convert value to integer"))?
    }),
    overload!(method "asApproximateFloat", [Value::Quantity(quantity)] => quantity.as_float()),
    overload!(method "isLessThan", [Value::Quantity(left), Value::Quantity(right)] => left.compare(right).is_lt()),
    overload!(method "isGreaterThan", [Value::Quantity(left), Value::Quantity(right)] => left.compare(right).is_gt()),
    overload!(method "compareTo", [Value::Quantity(left), Value::Quantity(right)] => left.compare(right)),
    overload!(method "add", [Value::Quantity(left), Value::Quantity(right)] => left.add(right, 1)),
    overload!(method "add", [Value::Quantity(left), Int(right)] => left.add(&Quantity::whole(*right), 1)),
    overload!(method "sub", [Value::Quantity(left), Value::Quantity(right)] => left.add(right, -1)),
    overload!(method "sub", [Value::Quantity(left), Int(right)] => left.add(&Quantity::whole(*right), -1)),
];

/// A number with nine decimal places. It stops growing at about 10^29.
#[derive(Clone, Copy, Debug)]
pub struct Quantity {
    nanos: i128,
    /// The power of ten in which the API server counts it. Below 0 it is no integer, even if it is `1000m`.
    /// The scale is `None` for a number that the server keeps as a big decimal, which is never an integer.
    scale: Option<i32>,
}

enum Suffix {
    PowerOfTen(i32),
    PowerOfTwo(u32),
}

fn power_of_ten(exponent: i32) -> i128 {
    10_i128.saturating_pow(exponent.unsigned_abs())
}

impl Quantity {
    fn whole(number: i64) -> Self {
        Self { nanos: i128::from(number) * power_of_ten(NANO), scale: Some(0) }
    }

    fn parse(text: &str) -> Outcome<Self> {
        let split_digits =
            |text| str::split_at(text, text.len() - text.trim_start_matches(|c: char| c.is_ascii_digit()).len());
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let exponent = suffix.trim_start_matches(|c| "eEinumkKMGTP".contains(c));
        if text.is_empty() || !split_digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent)).1.is_empty() {
            return Err(Error::new(BAD_FORM));
        }
        let whole_digits = whole.trim_start_matches('0').len().max(1);
        let append = |number: i128, digit: u8| number.saturating_mul(10).saturating_add((digit - b'0').into());
        // Later digits would not fit, and are far below the precision.
        let fraction = &fraction[..fraction.len().min(18)];
        let digits = whole.bytes().chain(fraction.bytes()).fold(0, append);
        let places = fraction.len() as i32;
        let (nanos, scale) =
            match parse_suffix(suffix).ok_or_else(|| Error::new("unable to parse quantity's suffix"))? {
                Suffix::PowerOfTen(exponent) => {
                    let scale = exponent.saturating_sub(places);
                    let is_exact = whole_digits + fraction.len() <= 18 && scale >= NANO;
                    (in_nanos(digits, scale), is_exact.then_some(scale))
                }
                Suffix::PowerOfTwo(exponent) => {
                    let is_exact = fraction.is_empty() && whole_digits + exponent as usize * 3 / 10 <= 14;
                    let nanos = in_nanos(digits.saturating_mul(1 << exponent), -places);
                    (nanos.min(Self::whole(i64::MAX).nanos), is_exact.then_some(0))
                }
            };
        if scale.is_none() && whole.is_empty() && fraction.is_empty() {
            return Err(Error::new("unable to parse numeric part of quantity"));
        }
        Ok(Self { nanos: if text.starts_with('-') { -nanos } else { nanos }, scale })
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }

    fn add(&self, other: &Self, sign: i128) -> Self {
        let scale = self.scale.zip(other.scale).map(|(own, others)| match (self.nanos, other.nanos) {
            (_, 0) => own,
            (0, _) => others,
            _ => own.min(others),
        });
        Self { nanos: self.nanos.saturating_add(other.nanos.saturating_mul(sign)), scale }
    }

    fn as_integer(&self) -> Option<i64> {
        (self.nanos / power_of_ten(NANO)).try_into().ok().filter(|_| self.scale >= Some(0))
    }

    /// Rounds as the API server does, which multiplies its count by a power of ten.
    fn as_float(&self) -> f64 {
        let scale = self.scale.unwrap_or(NANO).min(18);
        let unit = power_of_ten(scale) as f64;
        (self.nanos / power_of_ten(scale - NANO)) as f64 * if scale < 0 { unit.recip() } else { unit }
    }
}

/// `digits` times 10 to the `scale`, rounded up.
fn in_nanos(digits: i128, scale: i32) -> i128 {
    let shift = scale.saturating_sub(NANO);
    let factor = power_of_ten(shift);
    if shift >= 0 { digits.saturating_mul(factor) } else { digits / factor + i128::from(digits % factor != 0) }
}

fn parse_suffix(suffix: &str) -> Option<Suffix> {
    let position = |suffixes: &[&str]| suffixes.iter().position(|known| *known == suffix);
    if let Some(index) = position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]) {
        return Some(Suffix::PowerOfTen(NANO + 3 * index as i32));
    }
    if let Some(index) = position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]) {
        return Some(Suffix::PowerOfTwo(10 * (index as u32 + 1)));
    }
    suffix.strip_prefix(['e', 'E'])?.parse().ok().map(Suffix::PowerOfTen)
}

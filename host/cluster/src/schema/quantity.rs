//! Quantities in the form that an API server stores, such as `500m` for `0.5`.

use serde_json::Value;

const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// The suffixes of each third power of ten, from `NANO` up.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const NANO: i32 = -9;
const NANOS_IN_ONE: i128 = 1_000_000_000;
const NANOS_IN_MILLI: i128 = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// An exact amount, and the notation in which it was written.
#[derive(Clone, Copy, Default)]
pub struct Quantity<'a> {
    nanos: i128,
    notation: Notation,
    /// The text that the amount was stored as, unless it has changed since.
    stored: Option<&'a str>,
}

/// A quantity as written: `digits`, times ten to the `scale`, times 1024 to the `binary_power`.
struct Parts {
    is_negative: bool,
    /// The digits before the point without leading zeros, or else one zero, and then the digits after the point.
    digits: String,
    has_fraction: bool,
    scale: i32,
    binary_power: u32,
    notation: Notation,
}

/// The text that an API server stores for a string or a number, or `None` if that is no quantity.
pub fn canonical(value: &Value, is_rounded_to_milli: bool) -> Option<String> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) if number.is_f64() => number.as_f64()?.to_string(),
        other => other.to_string(),
    };
    let parts = Parts::parse(&text)?;
    // An amount too large for any resource stays as written.
    let Some(exact) = parts.quantity() else { return Some(text) };
    let rounded = if is_rounded_to_milli { exact.rounded_to_milli() } else { exact };
    if parts.looks_canonical() && rounded.nanos == exact.nanos {
        return Some(text);
    }
    Some(rounded.text().unwrap_or(text))
}

impl Parts {
    fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if text.is_empty() || fraction.contains('.') {
            return None;
        }
        let position = |suffixes: &[&str]| (0_u8..).zip(suffixes).find(|(_, known)| **known == suffix).map(|at| at.0);
        let (notation, exponent, binary_power) = match (position(&DECIMAL_SUFFIXES), position(&BINARY_SUFFIXES)) {
            (Some(index), _) => (Notation::Decimal, NANO + 3 * i32::from(index), 0),
            (None, Some(power)) => (Notation::Binary, 0, power.into()),
            (None, None) => (Notation::Exponent, suffix.strip_prefix(['e', 'E'])?.parse().ok()?, 0),
        };
        let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty()).unwrap_or("0");
        Some(Self {
            is_negative: text.starts_with('-'),
            digits: [whole, fraction].concat(),
            has_fraction: !fraction.is_empty(),
            scale: exponent.checked_sub(fraction.len().try_into().ok()?)?,
            binary_power,
            notation,
        })
    }

    /// The amount, rounded away from zero to billionths.
    fn quantity(&self) -> Option<Quantity<'static>> {
        let digits = self.digits.parse::<i128>().ok()?.checked_mul(1024_i128.pow(self.binary_power))?;
        let shift = self.scale.checked_sub(NANO)?;
        let factor = 10_i128.checked_pow(shift.unsigned_abs());
        let nanos = match shift {
            0.. => digits.checked_mul(factor?)?,
            _ => factor.map_or(digits.signum(), |factor| digits / factor + (digits % factor).signum()),
        };
        Some(Quantity { nanos: if self.is_negative { -nanos } else { nanos }, notation: self.notation, stored: None })
    }

    /// Kubernetes' quick test for a text that it keeps. Some texts that pass are not canonical, such as `1.500`.
    fn looks_canonical(&self) -> bool {
        if self.notation == Notation::Binary {
            let is_short = self.digits.len() + 3 * self.binary_power as usize <= 14;
            return is_short && !self.has_fraction && self.digits.parse::<u64>().is_ok_and(|digits| digits % 8 != 0);
        }
        self.digits.len() <= 18
            && self.scale >= NANO
            && self.scale % 3 == 0
            && !self.digits.ends_with("000")
            && !self.digits.starts_with('0')
    }
}

impl<'a> Quantity<'a> {
    /// Reads a quantity that is in its stored form.
    pub fn parse(value: &'a Value) -> Option<Self> {
        let stored = value.as_str();
        Some(Self { stored, ..Parts::parse(stored?)?.quantity()? })
    }

    pub fn plus(self, other: Self) -> Self {
        match (self.nanos, other.nanos) {
            (0, _) => other,
            (_, 0) => self,
            _ => Self { nanos: self.nanos.saturating_add(other.nanos), stored: None, ..self },
        }
    }

    pub fn max(self, other: Self) -> Self {
        if other.nanos > self.nanos { other } else { self }
    }

    fn rounded_to_milli(self) -> Self {
        let millis = self.nanos / NANOS_IN_MILLI + (self.nanos % NANOS_IN_MILLI).signum();
        Self { nanos: millis.saturating_mul(NANOS_IN_MILLI), ..self }
    }

    /// The stored text, or else the shortest with no fraction, or `None` if no suffix is large enough.
    pub fn text(self) -> Option<String> {
        if self.stored.is_some() || self.nanos == 0 {
            return Some(self.stored.unwrap_or("0").to_owned());
        }
        let whole = self.nanos / NANOS_IN_ONE;
        if self.notation == Notation::Binary && self.nanos % NANOS_IN_ONE == 0 && whole.abs() >= 1024 {
            let (digits, power) = factor_out(whole, 1024);
            return Some(format!("{digits}{}", BINARY_SUFFIXES.get(usize::from(power))?));
        }
        let (digits, power) = factor_out(self.nanos, 1000);
        Some(match (self.notation, NANO + 3 * i32::from(power)) {
            (Notation::Exponent, exponent) if exponent != 0 => format!("{digits}e{exponent}"),
            _ => format!("{digits}{}", DECIMAL_SUFFIXES.get(usize::from(power))?),
        })
    }
}

/// Divides a number that is not zero by `base` as often as possible, and returns the rest and how often.
fn factor_out(mut number: i128, base: i128) -> (i128, u8) {
    let mut power = 0;
    while number % base == 0 {
        number /= base;
        power += 1;
    }
    (number, power)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::canonical;

    #[test]
    fn text_that_is_no_quantity_has_no_canonical_form() {
        for text in ["", "1K", "1 Mi", "1MB", "1.2.3", "1e", "1e1.5", "--1", "1é", "1e99999999999"] {
            assert_eq!(canonical(&json!(text), true), None, "{text}");
        }
    }

    #[test]
    fn an_extreme_amount_does_not_overflow() {
        let long = "9".repeat(60);
        for text in ["1e2147483647", "10000E", "99999999999999999999999Ei", &long] {
            assert_eq!(canonical(&json!(text), true).as_deref(), Some(text));
        }
        assert_eq!(canonical(&json!("1e-2147483648"), true).as_deref(), Some("1e-3"));
    }
}

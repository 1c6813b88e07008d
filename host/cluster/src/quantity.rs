//! Kubernetes' notation for amounts, such as `250m` and `1.5Gi`.

use crate::Invalid;

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Each suffix, and its power of ten.
const DECIMAL_SUFFIXES: [(&str, i32); 10] =
    [("n", -9), ("u", -6), ("m", -3), ("", 0), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];

/// The value of a quantity in its base unit.
pub fn parse(text: &str) -> Result<f64, Invalid> {
    let end =
        text.char_indices().find(|&(index, c)| !(c.is_ascii_digit() || c == '.' || index == 0 && "+-".contains(c)));
    let (number, suffix) = text.split_at(end.map_or(text.len(), |(index, _)| index));
    let value = match BINARY_SUFFIXES.iter().zip(1..).find(|(known, _)| **known == suffix) {
        Some((_, power)) => number.parse::<f64>().ok().map(|number| number * 1024_f64.powi(power)),
        // Parsing the number with its exponent rounds once, so `100m` equals `0.1`.
        None => exponent(suffix).and_then(|exponent| format!("{number}e{exponent}").parse().ok()),
    };
    let invalid = || Invalid(format!("{text:.40?} is not a quantity, such as 250m, 2 or 1.5Gi"));
    value.filter(|value| value.is_finite()).ok_or_else(invalid)
}

fn exponent(suffix: &str) -> Option<i32> {
    let known = DECIMAL_SUFFIXES.iter().find(|(known, _)| *known == suffix).map(|(_, exponent)| *exponent);
    known.or_else(|| suffix.strip_prefix(['e', 'E'])?.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_form_of_a_quantity_has_its_value() {
        let forms = [
            ("250m", 0.25),
            ("100m", 0.1),
            ("2", 2.0),
            ("-1.5k", -1500.0),
            ("+.5", 0.5),
            ("1.", 1.0),
            ("1Ki", 1024.0),
            ("1.5Gi", 1_610_612_736.0),
            ("1E", 1e18),
            ("1E3", 1000.0),
            ("12e-3", 0.012),
            ("5n", 5e-9),
        ];
        for (text, value) in forms {
            assert_eq!(parse(text), Ok(value), "{text}");
        }
    }

    #[test]
    fn what_kubernetes_refuses_is_no_quantity() {
        for text in ["", "Mi", "1K", "1ki", "1 Mi", "1MB", "1.2.3", "1e", "1e1.5", "--1", "inf", "NaN", "1e999", "1é"]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}

//! Semantic versions.

use semver::Version;

use super::Overload;
use crate::Value::{Bool, Int, Semver, String as Text};
use crate::{Error, Outcome};

pub(super) const OVERLOADS: &[Overload] = &[
    overload!(function "semver", Scan, [Text(text)] => parse(text, false)?),
    overload!(function "semver", Scan, [Text(text), Bool(normalizes)] => parse(text, *normalizes)?),
    overload!(function "isSemver", Scan, [Text(text)] => parse(text, false).is_ok()),
    overload!(function "isSemver", Scan, [Text(text), Bool(normalizes)] => parse(text, *normalizes).is_ok()),
    overload!(method "major", [Semver(version)] => Int(version.major as i64)),
    overload!(method "minor", [Semver(version)] => Int(version.minor as i64)),
    overload!(method "patch", [Semver(version)] => Int(version.patch as i64)),
    overload!(method "isLessThan", [Semver(left), Semver(right)] => left.cmp_precedence(right).is_lt()),
    overload!(method "isGreaterThan", [Semver(left), Semver(right)] => left.cmp_precedence(right).is_gt()),
    overload!(method "compareTo", [Semver(left), Semver(right)] => left.cmp_precedence(right)),
];

fn parse(text: &str, normalizes: bool) -> Outcome<Version> {
    let text = if normalizes { &normalize(text)? } else { text };
    match text.matches('.').count() {
        _ if text.is_empty() => Err(Error::new("Version string empty")),
        0 | 1 => Err(Error::new("No Major.Minor.Patch elements found")),
        _ => Version::parse(text).map_err(|error| Error::new(error.to_string())),
    }
}

/// Takes off a `v` and leading zeros, and adds a missing minor or patch number.
fn normalize(text: &str) -> Outcome<String> {
    let mut parts: Vec<String> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(normalize_part).collect();
    if parts.len() < 3 && parts.last().is_some_and(|last| last.contains(['+', '-'])) {
        return Err(Error::new("short version cannot contain PreRelease/Build meta data"));
    }
    parts.resize(3, "0".to_owned());
    Ok(parts.join("."))
}

fn normalize_part(part: &str) -> String {
    match part.trim_start_matches('0') {
        _ if part.len() <= 1 => part.to_owned(),
        rest if rest.starts_with(|c: char| c.is_ascii_digit()) => rest.to_owned(),
        rest => format!("0{rest}"),
    }
}

//! Wildcard patterns for namespaces, names and images.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};
use wildmatch::WildMatch;

/// A namespace or a name, in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    text: String,
    matcher: WildMatch,
}

impl Pattern {
    /// Whether `name` matches the pattern.
    pub fn matches(&self, name: &str) -> bool {
        self.matcher.matches(name)
    }

    /// Whether `name` matches any of `patterns`.
    pub fn any(patterns: &[Self], name: &str) -> bool {
        patterns.iter().any(|pattern| pattern.matches(name))
    }

    /// The pattern as written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The only name that matches, if the pattern has no `*`.
    pub fn literal(&self) -> Option<&str> {
        Some(self.as_str()).filter(|text| !text.contains('*'))
    }

    /// Refuses a pattern that no namespace could match.
    pub fn check_namespace(&self) -> Result<(), String> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '*';
        if self.text.chars().all(allowed) {
            return Ok(());
        }
        Err(format!("{:?} is not a namespace, which has only lower-case letters, digits and `-`", self.text))
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || text.contains(['/', '?', '%']) {
            return Err(format!("{text:?} is not a name, or a pattern such as kube-*"));
        }
        Ok(Self { matcher: WildMatch::new(&text), text })
    }
}

/// An image as a container names it, in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ImagePattern(Pattern);

impl TryFrom<String> for ImagePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() || text.contains(|c: char| c == '?' || c.is_whitespace()) {
            return Err(format!("{text:?} is not an image, or a pattern such as registry.example.com/agent:*"));
        }
        Ok(Self(Pattern { matcher: WildMatch::new(&text), text }))
    }
}

impl From<ImagePattern> for Pattern {
    fn from(image: ImagePattern) -> Self {
        image.0
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

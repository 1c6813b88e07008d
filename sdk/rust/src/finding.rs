use std::fmt::Display;

use serde::Serialize;

/// What a policy says of an object, by one of its rules. [`Event::report`](crate::Event::report) takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Finding {
    rule: String,
    result: &'static str,
    severity: Severity,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    container: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing.
    Info,
    /// Can wait.
    Low,
    /// Should be fixed.
    #[default]
    Medium,
    /// Should be fixed soon.
    High,
    /// Cannot wait.
    Critical,
}

impl Finding {
    /// The object breaks the rule. A rule's name is one word, such as `owner-label`.
    pub fn fail(rule: &str, message: impl Display) -> Self {
        Self::new("fail", rule, message)
    }

    /// The object breaks a rule that fails no check.
    pub fn warn(rule: &str, message: impl Display) -> Self {
        Self::new("warn", rule, message)
    }

    /// The object keeps the rule. Reporting nothing says the same, and costs less.
    pub fn pass(rule: &str, message: impl Display) -> Self {
        Self::new("pass", rule, message)
    }

    /// The rule does not apply to the object.
    pub fn skip(rule: &str, message: impl Display) -> Self {
        Self::new("skip", rule, message)
    }

    /// The rule could not be decided, which fails a check.
    pub fn error(rule: &str, message: impl Display) -> Self {
        Self::new("error", rule, message)
    }

    /// The default is [`Severity::Medium`].
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// What reports group it under.
    pub fn category(self, category: &str) -> Self {
        Self { category: Some(category.to_owned()), ..self }
    }

    /// A JSON pointer to what is wrong, or to where it is missing. SARIF shows its line.
    pub fn field(self, pointer: &str) -> Self {
        Self { field: Some(pointer.to_owned()), ..self }
    }

    /// The one container that it is about. A waiver for that covers the whole finding, so report each on its own.
    pub fn container(self, name: &str) -> Self {
        Self { container: Some(name.to_owned()), ..self }
    }

    /// The image that it is about, or that of its container. A waiver can name it.
    pub fn image(self, image: &str) -> Self {
        Self { image: Some(image.to_owned()), ..self }
    }

    fn new(result: &'static str, rule: &str, message: impl Display) -> Self {
        Self {
            rule: rule.to_owned(),
            result,
            severity: Severity::default(),
            message: message.to_string(),
            category: None,
            field: None,
            container: None,
            image: None,
        }
    }
}

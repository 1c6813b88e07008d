//! The short rules of `config.rules`.

mod kinds;

use std::collections::BTreeSet;

use cel_language::Value;
use kubehook_sdk::prelude::*;
use serde::Deserialize;

use self::kinds::{KindName, Kinds};
use crate::checks::{Checks, Decision, Sources, ValidationSource};
use crate::input::Input;
use crate::{close_subscriptions_except, namespaces};

/// The host's limit on the name of a finding's rule.
pub const MAX_NAME_BYTES: usize = 128;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "{name, kinds, expression, message}")]
pub struct RuleSettings {
    name: String,
    kinds: Vec<KindName>,
    expression: String,
    message: Option<String>,
    message_expression: Option<String>,
    severity: Option<Severity>,
}

struct Rule {
    name: String,
    kinds: Vec<KindName>,
    checks: Checks,
    severity: Severity,
}

pub struct Rules(Vec<Rule>);

impl Rules {
    /// Compiles the rules, and subscribes to those of their kinds that the settings do not.
    pub fn open(settings: Vec<RuleSettings>) -> Result<Self> {
        if settings.is_empty() {
            return Err(Error::permanent("`config.rules` is empty; add a rule, or remove `config`"));
        }
        let rules = settings.into_iter().map(Rule::compile).collect::<Result<Vec<_>>>()?;
        let mut names = BTreeSet::new();
        let mut kinds = Kinds::default();
        let mut opened = BTreeSet::new();
        for rule in &rules {
            if !names.insert(&rule.name) {
                return Err(refusal(&rule.name, "is listed twice"));
            }
            for kind in &rule.kinds {
                opened.extend(kinds.subscribe(&rule.name, kind)?);
            }
        }
        if let Some(rule) = rules.iter().find(|rule| rule.checks.uses_namespace()) {
            if !namespaces::is_granted() {
                return Err(refusal(
                    &rule.name,
                    &format!("uses `namespaceObject`, and {}", namespaces::missing_grant()),
                ));
            }
            namespaces::subscribe()?;
            opened.insert(namespaces::SUBSCRIPTION.to_owned());
        }
        close_subscriptions_except(|name| opened.contains(name))?;
        Ok(Self(rules))
    }

    pub fn evaluate(&self, event: &Event, object: &Object) -> Result<()> {
        let api_version = object.api_version();
        let kind = object.kind();
        let input = Input::new(object);
        for rule in self.0.iter().filter(|rule| rule.kinds.iter().any(|own| own.is(&api_version, &kind))) {
            // The host excuses a failure that an update's old object has too. A request's failure is never that object's.
            if rule.checks.judges_request() && is_old_object()? {
                continue;
            }
            for decision in rule.checks.evaluate(&input, &Value::Null, kind == "Secret") {
                let finding = match decision {
                    Decision::Violation(message) => Finding::fail(&rule.name, message),
                    Decision::Failure(message) | Decision::Fault(message) => Finding::error(&rule.name, message),
                    Decision::Undecided(message) => Finding::error(&rule.name, in_rule_terms(&message)),
                };
                event.report(finding.severity(rule.severity));
            }
        }
        input.finish()
    }
}

impl Rule {
    fn compile(settings: RuleSettings) -> Result<Self> {
        let RuleSettings { name, kinds, expression, message, message_expression, severity } = settings;
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_allowed) {
            return Err(refusal(
                &name,
                &format!("needs a name of 1 to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`"),
            ));
        }
        if kinds.is_empty() {
            return Err(refusal(&name, "has no kinds; name some, as in `kinds: [Deployment]`"));
        }
        let validation = ValidationSource {
            expression,
            message: message.unwrap_or_default(),
            message_expression: message_expression.unwrap_or_default(),
        };
        let checks = Checks::compile(&Sources { validations: vec![validation], ..Sources::default() }, false);
        let checks = checks.map_err(|error| refusal(&name, &format!("does not compile: {}", in_rule_terms(&error))))?;
        Ok(Self { name, kinds, checks, severity: severity.unwrap_or_default() })
    }
}

/// Whether the host is having the old object of an update evaluated.
fn is_old_object() -> Result<bool> {
    Ok(admission::is_active() && admission::request()?.is_none())
}

/// A rule is compiled as a policy's only validation, and has that validation's keys itself.
fn in_rule_terms(message: &str) -> &str {
    message.trim_start_matches("validations[0].")
}

fn refusal(rule: &str, why: &str) -> Error {
    Error::permanent(format!("bad `config.rules`: `{rule}` {why}"))
}

//! Exceptions to a policy, each with its reason.

use std::fmt;
use std::time::SystemTime;

use kubehook_capabilities::{Finding, FindingResult, Pattern};
use kubehook_cluster::{LabelSelector, Object};
use schemars::JsonSchema;
use serde::Deserialize;

/// Turns the failures and warnings that it covers into skips.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WaiverFields")]
#[schemars(with = "WaiverFields")]
pub struct Waiver(WaiverFields);

/// Turns a failure or a warning into a skip, if all the keys that the waiver has match.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Waiver")]
struct WaiverFields {
    /// The names of rules, in which `*` stands for any text.
    rules: Option<Vec<Pattern>>,
    /// The kinds of objects, such as `DaemonSet`.
    kinds: Option<Vec<Pattern>>,
    /// The namespaces of objects, such as `kube-*`.
    namespaces: Option<Vec<Pattern>>,
    /// The names of objects.
    names: Option<Vec<Pattern>>,
    /// The labels of objects.
    #[serde(default)]
    label_selector: LabelSelector,
    /// The text that is shown with each finding that the waiver covers.
    reason: String,
    /// When the waiver ends: a day such as 2030-01-31, at its start in UTC, or a moment such as 2030-01-31T12:00:00Z.
    expires: Option<Expiry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
struct Expiry(SystemTime);

impl TryFrom<String> for Expiry {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let moment = if text.contains('T') { text.clone() } else { format!("{text}T00:00:00Z") };
        let invalid = |_| format!("{text:?} is not a day such as 2030-01-31, or a moment such as 2030-01-31T12:00:00Z");
        humantime::parse_rfc3339(&moment).map(Self).map_err(invalid)
    }
}

impl TryFrom<WaiverFields> for Waiver {
    type Error = String;

    fn try_from(fields: WaiverFields) -> Result<Self, String> {
        let lists = [&fields.rules, &fields.kinds, &fields.namespaces, &fields.names];
        if fields.reason.trim().is_empty() {
            return Err("a waiver needs a `reason`".to_owned());
        }
        if lists.iter().all(|list| list.is_none()) && fields.label_selector.is_empty() {
            return Err("a waiver needs `rules`, `kinds`, `namespaces`, `names` or a `labelSelector`".to_owned());
        }
        fields.namespaces.iter().flatten().try_for_each(Pattern::check_namespace)?;
        Ok(Self(fields))
    }
}

impl Waiver {
    /// Why the waiver exists.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    /// When the waiver ends, if it does.
    pub fn expires(&self) -> Option<SystemTime> {
        self.0.expires.map(|expiry| expiry.0)
    }

    /// When the waiver ends, as Kubernetes writes a time.
    pub fn expiry_text(&self) -> Option<String> {
        self.expires().map(|moment| humantime::format_rfc3339_seconds(moment).to_string())
    }

    /// The keys that say what the waiver covers, as `rules: [host-*], names: [agent]`.
    pub fn scope(&self) -> String {
        let WaiverFields { rules, kinds, namespaces, names, label_selector, .. } = &self.0;
        let lists = [("rules", rules), ("kinds", kinds), ("namespaces", namespaces), ("names", names)];
        let mut keys = Vec::new();
        for (key, list) in lists {
            let patterns = list.as_ref().map(|list| Vec::from_iter(list.iter().map(Pattern::as_str)));
            keys.extend(patterns.map(|patterns| format!("{key}: [{}]", patterns.join(", "))));
        }
        keys.extend((!label_selector.is_empty()).then(|| format!("labelSelector: {label_selector}")));
        keys.join(", ")
    }

    pub(crate) fn covers(&self, finding: &Finding, object: &Object) -> bool {
        let allows = |list: &Option<Vec<Pattern>>, text: Option<&str>| {
            list.as_ref().is_none_or(|list| text.is_some_and(|text| Pattern::any(list, text)))
        };
        let WaiverFields { rules, kinds, namespaces, names, label_selector, .. } = &self.0;
        let key = object.key();
        matches!(finding.result, FindingResult::Fail | FindingResult::Warn)
            && allows(rules, Some(&finding.rule))
            && allows(kinds, Some(object.kind().name()))
            && allows(namespaces, key.namespace())
            && allows(names, Some(key.name()))
            && label_selector.matches(object)
    }
}

/// As `waived until DATE: REASON`.
impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until = self.expiry_text().map(|date| format!(" until {date}")).unwrap_or_default();
        write!(f, "waived{until}: {}", self.reason())
    }
}

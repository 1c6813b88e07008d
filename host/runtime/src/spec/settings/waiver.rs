//! Exceptions to a policy, each with its reason.

use std::fmt;
use std::time::SystemTime;

use kubehook_capabilities::{Finding, FindingResult, ImagePattern, Pattern};
use kubehook_cluster::{LabelSelector, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

/// Turns a `fail` or a `warn` into a `skip` that shows the reason. A waiver never covers an `error`.
///
/// A waiver needs at least one key beside `reason` and `expires`, and covers the findings that match all its keys. In
/// each list, `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WaiverFields")]
#[schemars(with = "WaiverFields")]
pub struct Waiver(WaiverFields);

/// The keys of a waiver, before they are checked.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Waiver")]
struct WaiverFields {
    /// The names of rules, such as `host-*`.
    rules: Option<Vec<Pattern>>,
    /// The kinds of objects, such as `DaemonSet`.
    kinds: Option<Vec<Pattern>>,
    /// The namespaces of objects, such as `kube-*`.
    namespaces: Option<Vec<Pattern>>,
    /// A selector for the labels of the object's Namespace. It covers no cluster-scoped object. Whoever can label a
    /// Namespace can make it match.
    #[serde(default)]
    namespace_selector: LabelSelector,
    /// The names of objects.
    names: Option<Vec<Pattern>>,
    /// The names of containers. A finding that names no container is not covered.
    containers: Option<Vec<Pattern>>,
    /// Images as the containers write them, such as `registry.example.com/agent:*`. Here `*` also matches `/`. A
    /// finding that names no image is not covered.
    #[serde(default, deserialize_with = "image_patterns")]
    images: Option<Vec<Pattern>>,
    /// A selector for the object's labels. Whoever can label an object can make it match.
    #[serde(default)]
    label_selector: LabelSelector,
    /// The text that is shown with each finding that the waiver covers.
    reason: String,
    /// When the waiver ends: a day such as `2030-01-31`, at its start in UTC, or a time such as `2030-01-31T12:00:00Z`.
    /// By default it never ends.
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
        if fields.reason.trim().is_empty() {
            return Err("a waiver needs a `reason`".to_owned());
        }
        let has_selector = !fields.label_selector.is_empty() || !fields.namespace_selector.is_empty();
        if !has_selector && fields.lists().iter().all(|(_, list)| list.is_none()) {
            return Err("a waiver needs `rules`, `kinds`, `namespaces`, `names`, `containers`, `images`, \
                        a `namespaceSelector` or a `labelSelector`"
                .to_owned());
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
        let mut keys = Vec::new();
        for (key, list) in self.0.lists() {
            let patterns = list.map(|list| Vec::from_iter(list.iter().map(Pattern::as_str)));
            keys.extend(patterns.map(|patterns| format!("{key}: [{}]", patterns.join(", "))));
        }
        let selectors = [("namespaceSelector", &self.0.namespace_selector), ("labelSelector", &self.0.label_selector)];
        for (key, selector) in selectors.into_iter().filter(|(_, selector)| !selector.is_empty()) {
            keys.push(format!("{key}: {selector}"));
        }
        keys.join(", ")
    }

    /// The selector for an object's own labels, if the waiver has one.
    pub fn label_selector(&self) -> Option<&LabelSelector> {
        Some(&self.0.label_selector).filter(|selector| !selector.is_empty())
    }

    /// Each key that holds patterns, with its patterns if the waiver has that key.
    pub fn lists(&self) -> [(&'static str, Option<&[Pattern]>); 6] {
        self.0.lists()
    }

    /// The labels that an object's Namespace must have, if the waiver names any.
    pub fn namespace_selector(&self) -> Option<&LabelSelector> {
        Some(&self.0.namespace_selector).filter(|selector| !selector.is_empty())
    }

    /// Whether every key but `namespaceSelector` matches.
    pub(crate) fn matches(&self, finding: &Finding, object: &Object) -> bool {
        let allows = |list: &Option<Vec<Pattern>>, text: Option<&str>| {
            list.as_ref().is_none_or(|list| text.is_some_and(|text| Pattern::any(list, text)))
        };
        let WaiverFields { rules, kinds, namespaces, names, containers, images, label_selector, .. } = &self.0;
        let key = object.key();
        matches!(finding.result, FindingResult::Fail | FindingResult::Warn)
            && allows(rules, Some(&finding.rule))
            && allows(kinds, Some(object.kind().name()))
            && allows(namespaces, key.namespace())
            && allows(names, Some(key.name()))
            && allows(containers, finding.container.as_deref())
            && allows(images, finding.image.as_deref())
            && label_selector.matches(object)
    }
}

impl WaiverFields {
    fn lists(&self) -> [(&'static str, Option<&[Pattern]>); 6] {
        [
            ("rules", self.rules.as_deref()),
            ("kinds", self.kinds.as_deref()),
            ("namespaces", self.namespaces.as_deref()),
            ("names", self.names.as_deref()),
            ("containers", self.containers.as_deref()),
            ("images", self.images.as_deref()),
        ]
    }
}

fn image_patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Pattern>>, D::Error> {
    Ok(Some(Vec::<ImagePattern>::deserialize(deserializer)?.into_iter().map(Into::into).collect()))
}

/// As `waived until DATE: REASON`.
impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let until = self.expiry_text().map(|date| format!(" until {date}")).unwrap_or_default();
        write!(f, "waived{until}: {}", self.reason())
    }
}

#[cfg(test)]
mod tests {
    use kubehook_capabilities::{Finding, FindingResult, Severity};
    use kubehook_cluster::{Clock, MemoryCluster};
    use serde_json::json;

    use super::Waiver;

    #[test]
    fn containers_and_images_cover_only_findings_that_name_a_matching_one() {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
        let object = MemoryCluster::new(Clock::system()).apply(map).unwrap();
        let waiver = json!({"containers": ["istio-*"], "images": ["example.com/mesh/*"], "reason": "a test"});
        let waiver: Waiver = serde_json::from_value(waiver).unwrap();
        assert_eq!(waiver.scope(), "containers: [istio-*], images: [example.com/mesh/*]");
        for (container, image, is_covered) in [
            (Some("istio-init"), Some("example.com/mesh/proxy/v2:1"), true),
            (Some("app"), Some("example.com/mesh/proxy"), false),
            (Some("istio-init"), Some("other.example/example.com/mesh/proxy"), false),
            (None, Some("example.com/mesh/proxy"), false),
            (Some("istio-init"), None, false),
        ] {
            let mut finding = Finding::new("privileged", FindingResult::Fail, Severity::High, "");
            finding.container = container.map(str::to_owned);
            finding.image = image.map(str::to_owned);
            assert_eq!(waiver.matches(&finding, &object), is_covered, "{container:?} {image:?}");
        }
    }
}

//! Finds the kinds that a rule names, among the plugin's subscriptions and grants.

use kubehook_sdk::prelude::*;
use kubehook_sdk::subscriptions::ServedKind;
use serde::Deserialize;

use super::refusal;
use crate::{EVALUATED, grant, split_api_version};

/// For the suggestion in an error. The host tells a plugin only of the kinds that it is granted.
const COMMON_KINDS: [(&str, &[&str]); 6] = [
    ("v1", &["ConfigMap", "Namespace", "Node", "PersistentVolumeClaim", "Pod", "Secret", "Service", "ServiceAccount"]),
    ("apps/v1", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("networking.k8s.io/v1", &["Ingress", "NetworkPolicy"]),
    ("policy/v1", &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
];

/// An entry of a rule's `kinds`.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a kind is a name such as Deployment, or {apiVersion, kind}")]
pub enum KindName {
    /// The kind of this name in any group.
    Bare(String),
    #[serde(rename_all = "camelCase")]
    Qualified { api_version: String, kind: String },
}

impl KindName {
    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        match self {
            Self::Bare(own) => own == kind,
            Self::Qualified { api_version: own_version, kind: own } => {
                own == kind && split_api_version(own_version).0 == split_api_version(api_version).0
            }
        }
    }

    fn unavailable(&self, rule: &str) -> Error {
        let (api_version, kind) = match self {
            Self::Qualified { api_version, kind } => (api_version.as_str(), kind),
            Self::Bare(kind) => {
                let common = COMMON_KINDS.iter().find(|(_, kinds)| kinds.contains(&kind.as_str()));
                (common.map_or("GROUP/VERSION", |(api_version, _)| api_version), kind)
            }
        };
        let why = format!(
            "names {kind}, which is neither subscribed to, nor granted and served\n\
             correct the name, or add {{apiVersion: {api_version}, kind: {kind}}} under `subscriptions`\n\
             unless the rule is enforced, {} under allow.kubernetes will also do",
            grant(api_version, kind)
        );
        refusal(rule, &why)
    }
}

#[derive(Default)]
pub struct Kinds {
    /// The granted kinds, once they have been needed.
    granted: Option<Vec<ServedKind>>,
}

impl Kinds {
    /// Subscribes to a kind unless the settings do, and returns the names of the subscriptions that it opened.
    pub fn subscribe(&mut self, rule: &str, name: &KindName) -> Result<Vec<String>> {
        if subscriptions::current().iter().any(|own| !own.dynamic && name.is(&own.api_version, &own.kind)) {
            return Ok(Vec::new());
        }
        let candidates = match name {
            KindName::Qualified { api_version, kind } => vec![(api_version.as_str(), kind.as_str())],
            KindName::Bare(_) => {
                let named = self.granted()?.iter().filter(|served| name.is(&served.api_version, &served.kind));
                named.map(|served| (served.api_version.as_str(), served.kind.as_str())).collect()
            }
        };
        let mut opened = Vec::new();
        for (api_version, kind) in candidates.into_iter().filter(|(version, kind)| coverage::may_watch(version, kind)) {
            let subscription = format!("{api_version}/{kind}");
            subscriptions::subscribe(&Subscription::new(api_version, kind).name(&subscription).events(EVALUATED))?;
            opened.push(subscription);
        }
        if opened.is_empty() { Err(name.unavailable(rule)) } else { Ok(opened) }
    }

    fn granted(&mut self) -> Result<&[ServedKind]> {
        if self.granted.is_none() {
            self.granted = Some(match subscriptions::kinds() {
                Err(Problem::Forbidden(_)) => Vec::new(),
                kinds => kinds?,
            });
        }
        Ok(self.granted.as_deref().unwrap_or_default())
    }
}

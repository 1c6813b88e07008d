use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;

use crate::spec;

/// Where most kinds have their Pod template, custom ones included.
pub(crate) const USUAL_TEMPLATE: &str = "/spec/template";

/// A built-in kind that is a Pod, or holds a template of one.
#[derive(Debug)]
#[non_exhaustive]
pub struct WorkloadKind {
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// Such as `Deployment`.
    pub name: &'static str,
    /// Such as `deployments`, which is also the name of its subscription.
    pub plural: &'static str,
    /// The JSON pointer to what has the Pod's `metadata` and `spec`.
    pub template: &'static str,
    /// What is cached outside the template, and delivers an update.
    also_watched: &'static [&'static str],
    /// What is cached and not named in `changes`, so that settings with a narrower `keep` still load.
    also_kept: &'static [&'static str],
}

impl WorkloadKind {
    /// Every one.
    pub const ALL: &[Self] = &[
        Self::new("v1", "Pod", "pods").template_at("").also_watching(&["/status/phase"]),
        Self::new("apps/v1", "Deployment", "deployments"),
        Self::new("apps/v1", "StatefulSet", "statefulsets").also_watching(&["/spec/serviceName"]),
        Self::new("apps/v1", "DaemonSet", "daemonsets"),
        Self::new("apps/v1", "ReplicaSet", "replicasets")
            .also_watching(&["/metadata/generation"])
            .also_keeping(&["/spec/replicas"]),
        Self::new("batch/v1", "Job", "jobs")
            .also_watching(&["/status/conditions/*/type", "/status/conditions/*/status"]),
        Self::new("batch/v1", "CronJob", "cronjobs")
            .template_at("/spec/jobTemplate/spec/template")
            .also_keeping(&["/spec/jobTemplate/metadata/labels"]),
        Self::new("v1", "ReplicationController", "replicationcontrollers"),
        Self::new("v1", "PodTemplate", "podtemplates").template_at("/template"),
    ];

    const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural, template: USUAL_TEMPLATE, also_watched: &[], also_kept: &[] }
    }

    const fn template_at(self, template: &'static str) -> Self {
        Self { template, ..self }
    }

    const fn also_watching(self, also_watched: &'static [&'static str]) -> Self {
        Self { also_watched, ..self }
    }

    const fn also_keeping(self, also_kept: &'static [&'static str]) -> Self {
        Self { also_kept, ..self }
    }

    /// The kind of this name in this API version, if it is a built-in workload.
    pub fn find(api_version: &str, name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|kind| kind.name == name && kind.api_version == api_version)
    }

    /// Caches the fields of a [`PodSpec`](crate::PodSpec), the Pod's labels and annotations, a StatefulSet's
    /// `serviceName`, a ReplicaSet's `replicas`, the labels of a CronJob's Jobs, and whether a Pod or Job has ended.
    /// It delivers an update only if one of those differs, or the object's own labels or owners.
    pub fn subscription(&self) -> Subscription {
        template_subscription(self.api_version, self.name, self.template, self.also_watched, self.also_kept)
    }
}

pub(crate) fn template_subscription(
    api_version: &str,
    kind: &str,
    template: &str,
    also_watched: &[&str],
    also_kept: &[&str],
) -> Subscription {
    let of_spec = spec::pointers().map(|pointer| format!("{template}/spec{pointer}"));
    let of_pod = ["labels", "annotations"].map(|map| format!("{template}/metadata/{map}"));
    let watched = of_pod.into_iter().chain(also_watched.iter().map(|&pointer| pointer.to_owned()));
    let unwatched = also_kept.iter().map(|&pointer| pointer.to_owned());
    // Versions are compared as cached, so one pointer covers all that is kept of the spec.
    let changes = [format!("{template}/spec"), "/metadata/labels".into(), "/metadata/ownerReferences".into()];
    Subscription::new(api_version, kind)
        .keep(of_spec.chain(watched.clone()).chain(unwatched))
        .changes(BTreeSet::from_iter(watched.chain(changes)))
        .events([EventKind::Add, EventKind::Update, EventKind::Resync])
}

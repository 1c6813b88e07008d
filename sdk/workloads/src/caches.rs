use std::collections::BTreeSet;

use kubehook_sdk::prelude::*;

use crate::extra::ExtraKinds;
use crate::kind::USUAL_TEMPLATE;
use crate::{ExtraKind, Template, WorkloadKind};

/// A plugin's caches of workloads. One that the settings have left out reads as empty.
#[derive(Debug, Default)]
pub struct WorkloadCaches {
    /// The names of the subscriptions that last as long as this instance, once they have been asked for.
    declared: BTreeSet<String>,
    extra: ExtraKinds,
}

impl WorkloadCaches {
    /// Subscribes to the kinds of `config.extraKinds`, and to no others that an earlier config had. Call it in `new`.
    ///
    /// It fails for a kind that is not granted, or that the cluster lacks and that is not optional. A kind that the
    /// settings subscribe to keeps that subscription. Call [`on_timer`](Self::on_timer) from the plugin's own.
    pub fn with_extra_kinds(kinds: Vec<ExtraKind>, subscription: fn(&ExtraKind) -> Subscription) -> Result<Self> {
        Ok(Self { declared: BTreeSet::new(), extra: ExtraKinds::open(kinds, subscription)? })
    }

    /// Subscribes to the optional kinds that have been installed since `new`, and returns whether there were any.
    pub fn on_timer(&mut self) -> Result<bool> {
        self.extra.open_missing()
    }

    /// A Pod, or the Pod template of a workload. A kind that is neither built in nor added has it at `spec.template`.
    pub fn template<'a>(&'a self, workload: &'a Object) -> Template<'a> {
        let (api_version, name) = (workload.api_version(), workload.kind());
        let kind = WorkloadKind::find(&api_version, &name);
        let pointer = kind.map(|kind| kind.template).or_else(|| self.extra.template(&api_version, &name));
        Template { workload, kind, pointer: pointer.unwrap_or(USUAL_TEMPLATE) }
    }

    /// Whether any selected object of this kind passes `test`.
    pub fn any(
        &mut self,
        kind: &WorkloadKind,
        selection: Selection,
        mut test: impl FnMut(&mut Self, &Object) -> Result<bool>,
    ) -> Result<bool> {
        if !self.is_subscribed(kind) {
            return Ok(false);
        }
        for workload in cache::list(kind.plural, selection) {
            if test(self, &workload?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_subscribed(&mut self, kind: &WorkloadKind) -> bool {
        if self.declared.contains(kind.plural) {
            return true;
        }
        let current = subscriptions::current();
        self.declared.extend(current.iter().filter(|own| !own.dynamic).map(|own| own.name.clone()));
        current.iter().any(|own| own.name == kind.plural)
    }
}

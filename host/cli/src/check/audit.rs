//! What a check has found, before it takes the shape of any format.

use anyhow::{Result, ensure};
use kubehook_capabilities::{Finding, FindingResult, Severity};
use kubehook_cluster::MemoryCluster;
use kubehook_cluster::manifests::Origin;
use kubehook_runtime::{Evaluation, LoadState, PluginStatus, PolicyResult, Runtime};

use crate::Exit;

pub struct Audit {
    /// Sorted by object. Those with no finding are here too.
    pub verdicts: Vec<Placed>,
    /// The failures that are about no one object.
    pub breakdowns: Vec<Breakdown>,
    fail_on: Option<Severity>,
}

/// A verdict, and where its object was written.
pub struct Placed {
    pub verdict: Evaluation,
    pub origin: Option<Origin>,
}

pub struct Breakdown {
    pub policy: String,
    pub ruling: PolicyResult,
    exit: Exit,
}

impl Audit {
    pub fn of(runtime: &Runtime, manifests: Option<&MemoryCluster>, fail_on: Option<Severity>) -> Result<Self> {
        let place = |verdict: Evaluation| Placed {
            origin: manifests.and_then(|files| files.origin(verdict.object.kind(), verdict.object.key())),
            verdict,
        };
        let (all, plugins) = (runtime.evaluations(), runtime.status());
        let breakdowns: Vec<_> = plugins.iter().filter_map(|plugin| breakdown(plugin, &all)).collect();
        ensure!(
            plugins.iter().any(|plugin| plugin.reports_findings) || !breakdowns.is_empty(),
            "none of these plugins reports findings, so nothing was checked"
        );
        let verdicts = all.into_iter().map(place).filter(|placed| manifests.is_none() || placed.origin.is_some());
        Ok(Self { verdicts: verdicts.collect(), breakdowns, fail_on })
    }

    /// Each ruling on an object.
    pub fn results(&self) -> impl Iterator<Item = (&Placed, &PolicyResult)> {
        self.verdicts.iter().flat_map(|placed| placed.verdict.results.iter().map(move |ruling| (placed, ruling)))
    }

    pub fn fails_check(&self, ruling: &PolicyResult) -> bool {
        match ruling.result() {
            FindingResult::Error => true,
            FindingResult::Fail => self.fail_on.is_some_and(|least| ruling.finding.severity >= least),
            _ => false,
        }
    }

    pub fn exit(&self) -> Exit {
        let failed = self.results().any(|(_, ruling)| self.fails_check(ruling)).then_some(Exit::Failed);
        self.breakdowns.iter().map(|breakdown| breakdown.exit).chain(failed).max().unwrap_or(Exit::Success)
    }
}

fn breakdown(plugin: &PluginStatus, verdicts: &[Evaluation]) -> Option<Breakdown> {
    let own = verdicts.iter().filter(|verdict| verdict.policy == plugin.name).flat_map(|verdict| &verdict.results);
    let shown = own.filter(|ruling| ruling.finding.rule == Finding::PLUGIN_FAILED).count() as u64;
    let (message, exit) = match (&plugin.load, plugin.queue.permanent_failures.saturating_sub(shown)) {
        (LoadState::Running, 0) => return None,
        (LoadState::Running, calls) => (format!("it gave up on {calls} of its calls; see the log"), Exit::Failed),
        (LoadState::Failed(cause) | LoadState::Waiting(cause), _) => {
            (format!("it did not load: {cause}"), Exit::BadSetUp)
        }
        (LoadState::Loading(_) | LoadState::Elsewhere(_), _) => ("it did not load".to_owned(), Exit::BadSetUp),
    };
    Some(Breakdown {
        policy: plugin.name.to_string(),
        ruling: PolicyResult::of(Finding::plugin_failed(&message)),
        exit,
    })
}

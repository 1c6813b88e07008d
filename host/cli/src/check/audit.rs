//! What a check has found, before it takes the shape of any format.

use anyhow::{Result, ensure};
use kubehook_capabilities::{Finding, FindingResult, Severity};
use kubehook_cluster::MemoryCluster;
use kubehook_cluster::manifests::Origin;
use kubehook_ops::Host;
use kubehook_runtime::{Evaluation, LoadState, PluginStatus, PolicyResult};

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
    /// Waits until `host` has evaluated every object. If one of its tasks has panicked, there is no result at all.
    pub async fn run(host: &Host, manifests: Option<&MemoryCluster>, fail_on: Option<Severity>) -> Result<Self> {
        let plugins = host.finish_once().await?.plugins;
        let all = host.runtime().evaluations();
        host.check_health()?;

        let place = |verdict: Evaluation| Placed {
            origin: manifests.and_then(|files| files.origin(verdict.object.kind(), verdict.object.key())),
            verdict,
        };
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use kubehook_cluster::Clock;
    use kubehook_sandbox::Sandbox;

    use super::*;

    #[tokio::test]
    async fn a_panic_gives_an_error_and_no_result() {
        let cluster = Arc::new(MemoryCluster::new(Clock::system()));
        let host = Host::builder(cluster, Sandbox::new(None).unwrap()).start().await.unwrap();
        host.informers().supervisor().spawn("a dispatcher", async { panic!("on purpose") }).await.unwrap();
        let error = Audit::run(&host, None, None).await.err().unwrap().to_string();
        assert!(error.starts_with("the host has failed: a dispatcher panicked\n"), "{error}");
    }
}

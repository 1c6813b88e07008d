//! The results of a check, independent of the output format.

use anyhow::{Result, ensure};
use kubehook_capabilities::{Finding, FindingResult, Severity};
use kubehook_cluster::manifests::Origin;
use kubehook_ops::Host;
use kubehook_runtime::{Evaluation, LoadState, PluginStatus, PolicyResult};

use super::input::Origins;
use crate::exit::Exit;

pub struct Audit {
    /// Every evaluation, sorted by object. Evaluations with no finding are included.
    pub evaluations: Vec<LocatedEvaluation>,
    /// The failures of a whole plugin, which belong to no object.
    pub plugin_failures: Vec<PluginFailure>,
    fail_on: Option<Severity>,
}

/// An evaluation, with the file and line of its object if that came from a manifest file.
pub struct LocatedEvaluation {
    pub evaluation: Evaluation,
    pub origin: Option<Origin>,
}

/// A plugin that did not load, or that gave up on calls which no finding shows.
pub struct PluginFailure {
    pub policy: String,
    pub result: PolicyResult,
    exit: Exit,
}

impl Audit {
    /// Waits until `host` has evaluated every object. If one of its tasks has panicked, there is no result at all.
    pub async fn run(host: &Host, manifests: Option<&Origins>, fail_on: Option<Severity>) -> Result<Self> {
        let plugins = host.finish_once().await?.plugins;
        let all = host.runtime().evaluations();
        host.check_health()?;

        let locate = |evaluation: Evaluation| LocatedEvaluation {
            origin: manifests.and_then(|files| {
                let kind = evaluation.object.kind();
                files.get(&(kind.group().to_owned(), kind.name().to_owned(), evaluation.object.key().clone())).cloned()
            }),
            evaluation,
        };
        let plugin_failures: Vec<_> = plugins.iter().filter_map(|plugin| plugin_failure(plugin, &all)).collect();
        ensure!(
            plugins.iter().any(|plugin| plugin.reports_findings) || !plugin_failures.is_empty(),
            "none of these plugins reports findings, so nothing was checked"
        );
        let evaluations = all.into_iter().map(locate).filter(|located| manifests.is_none() || located.origin.is_some());
        Ok(Self { evaluations: evaluations.collect(), plugin_failures, fail_on })
    }

    /// Every result, with the evaluation that it belongs to.
    pub fn results(&self) -> impl Iterator<Item = (&LocatedEvaluation, &PolicyResult)> {
        self.evaluations
            .iter()
            .flat_map(|located| located.evaluation.results.iter().map(move |result| (located, result)))
    }

    pub fn fails_check(&self, result: &PolicyResult) -> bool {
        match result.result() {
            FindingResult::Error => true,
            FindingResult::Fail => self.fail_on.is_some_and(|threshold| result.finding.severity >= threshold),
            _ => false,
        }
    }

    pub fn exit(&self) -> Exit {
        let failed = self.results().any(|(_, result)| self.fails_check(result)).then_some(Exit::Failed);
        self.plugin_failures.iter().map(|failure| failure.exit).chain(failed).max().unwrap_or(Exit::Success)
    }
}

fn plugin_failure(plugin: &PluginStatus, evaluations: &[Evaluation]) -> Option<PluginFailure> {
    let own = evaluations
        .iter()
        .filter(|evaluation| evaluation.policy == plugin.name)
        .flat_map(|evaluation| &evaluation.results);
    let shown = own.filter(|result| result.finding.rule == Finding::PLUGIN_FAILED).count() as u64;
    let (message, exit) = match (&plugin.load, plugin.queue.permanent_failures.saturating_sub(shown)) {
        (LoadState::Running, 0) => return None,
        (LoadState::Running, calls) => (format!("it gave up on {calls} of its calls; see the log"), Exit::Failed),
        (LoadState::Failed(cause) | LoadState::Waiting(cause), _) => (format!("it did not load: {cause}"), Exit::Error),
        (LoadState::Loading(_) | LoadState::Elsewhere(_), _) => ("it did not load".to_owned(), Exit::Error),
    };
    Some(PluginFailure {
        policy: plugin.name.to_string(),
        result: PolicyResult::of(Finding::plugin_failed(&message)),
        exit,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use kubehook_cluster::{Clock, MemoryCluster};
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

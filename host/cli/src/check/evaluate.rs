//! Runs the policies, and adds what they find to the audit.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use kubehook_capabilities::{Finding, FindingResult, Severity};
use kubehook_cluster::{Address, MemoryCluster, Writer};
use kubehook_informer::{Informers, Options};
use kubehook_ops::Host;
use kubehook_runtime::{
    Evaluation, LoadState, Output, PluginFiles, PluginStatus, PolicyResult, ReviewOptions, RuntimeOptions,
};
use kubehook_sandbox::Sandbox;

use super::audit::{Audit, Entry, Location, ObjectName, Subject, counted};
use super::input::{Input, ManifestInput};
use super::mutate::Mutators;
use super::rounds::Round;

pub struct Evaluator {
    pub plugins: Vec<PluginFiles>,
    pub sandbox: Sandbox,
    pub informer_options: Options,
    pub options: RuntimeOptions,
}

/// The failures of whole plugins, which belong to no object.
#[derive(Default)]
struct PluginFailures {
    not_loaded: BTreeMap<Arc<str>, String>,
    /// How many calls each plugin gave up on, besides those that a finding shows.
    failed_calls: BTreeMap<Arc<str>, u64>,
}

impl Evaluator {
    pub async fn audit(self, input: Input) -> Result<Audit> {
        let Input { cluster, is_live, manifests, mut audit } = input;
        let mut failures = PluginFailures::default();
        let first_host = match manifests {
            Some(manifests) => self.audit_manifests(&cluster, is_live, manifests, &mut audit, &mut failures).await?,
            None => Some(self.audit_cluster(&cluster, &mut audit, &mut failures).await?),
        };
        // The process ends soon, and freeing a large cluster object by object would only delay that.
        std::mem::forget((first_host, cluster));

        audit.has_unloaded_plugin = !failures.not_loaded.is_empty();
        audit.policies.retain(|policy| !failures.not_loaded.contains_key(policy));
        let unused: Vec<_> = self.plugins.iter().flat_map(|plugin| unused_waivers(plugin, &audit)).collect();
        audit.subjects.extend(unused);
        audit.subjects.extend(failures.into_subjects());
        let has_failure = audit.entries().any(|(_, entry)| entry.finding().rule == Finding::PLUGIN_FAILED);
        ensure!(
            !audit.policies.is_empty() || has_failure,
            "none of these plugins reports findings, so nothing was checked"
        );
        Ok(audit)
    }

    async fn audit_cluster(
        &self,
        cluster: &Arc<dyn Writer>,
        audit: &mut Audit,
        failures: &mut PluginFailures,
    ) -> Result<Host> {
        let host = self.start(cluster, &self.plugins, None, self.options.clone()).await?;
        let evaluations = finish(&host, audit, failures).await?;
        for of_object in evaluations.chunk_by(is_same_object) {
            let object = &of_object[0].object;
            let name = ObjectName { kind: object.kind().clone(), key: object.key().clone() };
            let mut subject = Subject { object: Some(name), ..Subject::default() };
            of_object.iter().for_each(|evaluation| record(evaluation, &mut subject));
            audit.subjects.push(subject);
        }
        Ok(host)
    }

    /// Runs a host for each round. Returns the first, whose informers and compiled plugins the others use.
    async fn audit_manifests(
        &self,
        cluster: &Arc<dyn Writer>,
        is_live: bool,
        ManifestInput { memory, mut rounds, has_unchecked }: ManifestInput,
        audit: &mut Audit,
        failures: &mut PluginFailures,
    ) -> Result<Option<Host>> {
        self.mutate(cluster, &memory, &mut rounds, audit, failures).await?;
        let subjects: Vec<usize> = rounds.iter().flat_map(Round::values).flatten().map(|one| one.subject).collect();
        let needs_filter = is_live || has_unchecked || rounds.len() > 1;
        let mut first_host: Option<Host> = None;
        for round in rounds.into_iter().map(Arc::new) {
            for equal in round.values().filter(|_| first_host.is_some()) {
                memory.store(&equal[0].object)?;
            }
            // The watches of manifests over a cluster stay silent, so there each round lists anew.
            let informers = first_host.as_ref().filter(|_| !is_live).map(|host| host.informers().clone());
            if let Some(informers) = &informers {
                informers.caught_up().await;
            }
            let mut options = self.options.clone();
            if needs_filter {
                let round = Arc::clone(&round);
                options.delivered = Some(Arc::new(move |kind, key| round.contains_key(&Address::new(kind, key))));
            }
            let host = self.start(cluster, &self.plugins, informers, options).await?;
            for of_object in finish(&host, audit, failures).await?.chunk_by(is_same_object) {
                let object = &of_object[0].object;
                for candidate in round.get(&Address::new(object.kind(), object.key())).into_iter().flatten() {
                    of_object.iter().for_each(|evaluation| record(evaluation, &mut audit.subjects[candidate.subject]));
                }
            }
            match first_host {
                None => first_host = Some(host),
                Some(_) => host.shut_down().await?,
            }
        }
        let uncovered = subjects.iter().map(|index| &audit.subjects[*index]).filter(|one| one.evaluated_by.is_empty());
        audit.notes.extend(describe_uncovered(uncovered));
        Ok(first_host)
    }

    /// Runs a host with only the mutating plugins, and gives those no events.
    async fn mutate(
        &self,
        cluster: &Arc<dyn Writer>,
        memory: &MemoryCluster,
        rounds: &mut [Round],
        audit: &mut Audit,
        failures: &mut PluginFailures,
    ) -> Result<()> {
        let mutates = |plugin: &&PluginFiles| plugin.settings.as_ref().is_ok_and(|settings| settings.mutates());
        let plugins: Vec<_> = self.plugins.iter().filter(mutates).cloned().collect();
        if plugins.is_empty() {
            return Ok(());
        }
        let mut options = self.options.clone();
        options.admission = Some(ReviewOptions::default());
        options.delivered = Some(Arc::new(|_, _| false));
        let host = self.start(cluster, &plugins, None, options).await?;
        host.finish_once().await?.plugins.iter().for_each(|plugin| failures.note(plugin, &[]));
        let endpoints = host.runtime().admission().all().into_iter().map(|(_, endpoint)| endpoint).collect();
        Mutators { endpoints, memory }.apply(rounds, audit).await?;
        Ok(host.shut_down().await?)
    }

    async fn start(
        &self,
        cluster: &Arc<dyn Writer>,
        plugins: &[PluginFiles],
        informers: Option<Informers>,
        options: RuntimeOptions,
    ) -> Result<Host> {
        let builder = Host::builder(Arc::clone(cluster), self.sandbox.clone())
            .plugins(plugins.to_vec())
            .informer_options(self.informer_options.clone())
            .informers(informers)
            .runtime_options(options)
            // Stdout is for the findings alone.
            .output(Output::new(io::stderr())?);
        Ok(builder.start().await?)
    }
}

/// Waits until `host` has evaluated every object. If one of its tasks has panicked, there is no result at all.
async fn finish(host: &Host, audit: &mut Audit, failures: &mut PluginFailures) -> Result<Vec<Evaluation>> {
    let plugins = host.finish_once().await?.plugins;
    let evaluations = host.runtime().evaluations();
    host.check_health()?;
    plugins.iter().for_each(|plugin| failures.note(plugin, &evaluations));
    audit.policies = plugins.into_iter().filter(|plugin| plugin.reports_findings).map(|plugin| plugin.name).collect();
    Ok(evaluations)
}

fn is_same_object(a: &Evaluation, b: &Evaluation) -> bool {
    a.object.key() == b.object.key() && a.object.kind().same_objects(b.object.kind())
}

fn record(evaluation: &Evaluation, subject: &mut Subject) {
    let Evaluation { policy, results, .. } = evaluation;
    subject.evaluated_by.push(Arc::clone(policy));
    subject.entries.extend(results.iter().map(|result| Entry::new(Arc::clone(policy), result.clone())));
}

/// Counts by kind the objects that no policy subscribes to.
fn describe_uncovered<'a>(subjects: impl Iterator<Item = &'a Subject>) -> Option<String> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for object in subjects.filter_map(|subject| subject.object.as_ref()) {
        *counts.entry(object.kind.name()).or_default() += 1;
    }
    let kinds: Vec<_> = counts.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
    let objects = counted(counts.values().sum(), "object");
    (!kinds.is_empty()).then(|| format!("no policy subscribes to {objects}: {}", kinds.join(", ")))
}

/// A warning on the plugin's settings, for each waiver that covers no finding.
fn unused_waivers(plugin: &PluginFiles, audit: &Audit) -> Option<Subject> {
    let waivers = &plugin.settings.as_ref().ok().filter(|_| audit.policies.contains(&plugin.name))?.waivers;
    let own = audit.entries().filter(|(_, entry)| entry.policy == plugin.name);
    let used: Vec<_> = own.filter_map(|(_, entry)| entry.result.waiver.as_deref()).collect();
    let unused = waivers.iter().filter(|waiver| !used.contains(waiver)).map(|waiver| {
        let has_expired = waiver.expires().is_some_and(|end| end <= SystemTime::now());
        let state = if has_expired { "has expired" } else { "matches no finding" };
        let message = format!("the waiver for {} {state}; its reason is: {}", waiver.scope(), waiver.reason());
        let finding = Finding::new("unused-waiver", FindingResult::Warn, Severity::Info, &message);
        Entry::new(Arc::clone(&plugin.name), PolicyResult::of(finding))
    });
    let entries: Vec<_> = unused.collect();
    let location = Some(Location::new(&plugin.settings_path.to_string_lossy(), 1));
    (!entries.is_empty()).then(|| Subject { location, entries, ..Subject::default() })
}

impl PluginFailures {
    fn note(&mut self, plugin: &PluginStatus, evaluations: &[Evaluation]) {
        let name = Arc::clone(&plugin.name);
        match &plugin.load {
            LoadState::Running => {
                let own = evaluations.iter().filter(|evaluation| evaluation.policy == name);
                let results = own.flat_map(|evaluation| &evaluation.results);
                let shown = results.filter(|result| result.finding.rule == Finding::PLUGIN_FAILED).count() as u64;
                *self.failed_calls.entry(name).or_default() += plugin.queue.permanent_failures.saturating_sub(shown);
            }
            LoadState::Failed(cause) | LoadState::Waiting(cause) => {
                self.not_loaded.insert(name, format!("it did not load: {cause}"));
            }
            LoadState::Loading(_) | LoadState::Elsewhere(_) => {
                self.not_loaded.insert(name, "it did not load".to_owned());
            }
        }
    }

    fn into_subjects(self) -> impl Iterator<Item = Subject> {
        let gave_up = self.failed_calls.into_iter().filter(|(_, calls)| *calls > 0);
        let gave_up = gave_up.map(|(name, calls)| (name, format!("it gave up on {calls} of its calls; see the log")));
        self.not_loaded.into_iter().chain(gave_up).map(|(plugin, message)| {
            Subject::of(None, Entry::new(plugin, PolicyResult::of(Finding::plugin_failed(&message))))
        })
    }
}

#[cfg(test)]
mod tests {
    use kubehook_cluster::{Clock, MemoryCluster};

    use super::*;

    #[tokio::test]
    async fn a_panic_gives_an_error_and_no_result() {
        let cluster = Arc::new(MemoryCluster::new(Clock::system()));
        let host = Host::builder(cluster, Sandbox::new(None).unwrap()).start().await.unwrap();
        host.informers().supervisor().spawn("a dispatcher", async { panic!("on purpose") }).await.unwrap();
        let error = finish(&host, &mut Audit::default(), &mut PluginFailures::default()).await.unwrap_err().to_string();
        assert!(error.starts_with("the host has failed: a dispatcher panicked\n"), "{error}");
    }
}

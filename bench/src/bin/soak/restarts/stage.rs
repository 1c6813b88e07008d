//! Runs one stage: starts hosts, injects the faults, and records what happened.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime};

use fastrand::Rng;
use kubehook_tests::{Api, Cluster, EtcdWatch, EtcdWrite, Link, Namespace, Probe, Proxy, Workspace};
use kubehook_tests::{eventually, in_repository};

use super::call::Call;
use super::history::History;
use super::journal::Journal;
use super::plan::{Fault, Setup, Stop};
use super::replica::Replica;
use super::timeline::{Compaction, Ending, Timeline};
use super::writer::{Writers, version_of};
use super::{Options, plugins};

/// One kill in this many comes while the host starts or takes over.
const EARLY_KILL_EVERY: u32 = 5;
const LATEST_EARLY_KILL: Duration = Duration::from_millis(300);
const LONGEST_UPTIME: Duration = Duration::from_secs(3);
const LONGEST_DOWNTIME: Duration = Duration::from_millis(500);
/// No plugin pauses or backs off for this long.
const SILENCE: Duration = Duration::from_millis(500);
const REPORT_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Goal {
    pub kills: usize,
    pub events: usize,
}

/// Everything that is known about a finished stage.
pub struct Recording {
    pub history: History,
    pub timeline: Timeline,
    pub calls: Vec<Call>,
    pub events: usize,
    pub faults: BTreeMap<Fault, usize>,
    /// The numbers of the processes that the faults stopped while they were in charge.
    pub killed: Vec<usize>,
}

pub struct Stage<'a> {
    cluster: &'a mut Cluster,
    api: Api,
    setup: Setup,
    options: &'a Options,
    chance: Rng,
    namespace: Namespace,
    workspace: Workspace,
    logs: PathBuf,
    /// The proxies that no replica uses. A successor gets the same one, since the folder's name depends on the URL.
    spare_proxies: Vec<Proxy>,
    replicas: Vec<Replica>,
    journal: Journal,
    timeline: Timeline,
    faults: BTreeMap<Fault, usize>,
    killed: Vec<usize>,
}

impl<'a> Stage<'a> {
    pub fn run(cluster: &'a mut Cluster, setup: Setup, options: &'a Options, goal: Goal, chance: Rng) -> Recording {
        let mut stage = Self::new(cluster, setup, options, chance);
        let etcd = stage.cluster.watch_etcd(&format!("/registry/configmaps/{}", stage.namespace));
        // The first host starts on an empty namespace, so every later initial add is a replay.
        stage.start_replicas();
        stage.replicas[stage.leader()].wait_until_plugins_run();
        let writers = Writers::start(&stage.api, &stage.namespace.path("v1", "ConfigMap"), &mut stage.chance);
        // A host that dies before its first save has no checkpoint, and promises nothing.
        stage.wait_for_delivery();
        sleep(options.allowance);

        stage.inject_faults(goal);

        stage.start_replicas();
        stage.wait_for_delivery();
        let delete_requests = writers.stop();
        let writes = stage.drain(&etcd);
        stage.stop_standbys();
        stage.stop(0, Stop::Sigterm);
        Recording {
            history: History::new(writes, &delete_requests),
            timeline: stage.timeline,
            events: stage.journal.events(),
            calls: stage.journal.take_calls(),
            faults: stage.faults,
            killed: stage.killed,
        }
    }

    fn new(cluster: &'a mut Cluster, setup: Setup, options: &'a Options, chance: Rng) -> Self {
        let api = cluster.api();
        let namespace = api.namespace("restarts");
        let logs = in_repository(&format!("target/test-servers/{namespace}-of-{}", std::process::id()));
        fs::create_dir_all(&logs).unwrap();
        println!("  the hosts' logs are in {}", logs.display());
        Self {
            spare_proxies: (0..setup.replicas()).map(|_| Proxy::to(cluster.port())).collect(),
            cluster,
            api,
            setup,
            options,
            chance,
            namespace,
            workspace: plugins::workspace(),
            logs,
            replicas: Vec::new(),
            journal: Journal::default(),
            timeline: Timeline::new(options.allowance),
            faults: BTreeMap::new(),
            killed: Vec::new(),
        }
    }

    fn inject_faults(&mut self, goal: Goal) {
        let mut plan = self.setup.plan(goal.kills, &mut self.chance);
        let mut reported = Instant::now();
        while !plan.is_empty() || self.journal.events() < goal.events {
            if plan.is_empty() {
                plan = vec![Fault::Kill(Stop::Sigterm), Fault::Kill(Stop::Sigkill)];
            }
            let fault = plan.pop().unwrap();
            self.start_replicas();
            self.wait_for_random_moment(fault);
            self.inject(fault);
            *self.faults.entry(fault).or_default() += 1;
            if reported.elapsed() > REPORT_EVERY {
                println!("  {} kills and {} events so far", self.killed.len(), self.journal.events());
                reported = Instant::now();
            }
        }
    }

    fn wait_for_random_moment(&mut self, fault: Fault) {
        if matches!(fault, Fault::Kill(_)) && self.chance.u32(..EARLY_KILL_EVERY) == 0 {
            self.leader();
            self.sleep_up_to(LATEST_EARLY_KILL);
        } else {
            self.wait_for_delivery();
            // A host that is cut off before it has checked its store exits.
            self.replicas.iter().for_each(|replica| replica.probe().ready());
            self.sleep_up_to(LONGEST_UPTIME);
        }
    }

    fn inject(&mut self, fault: Fault) {
        match fault {
            Fault::Kill(stop) => self.kill_leader(stop),
            Fault::KillAndCompact(stop) => {
                self.stop_standbys();
                self.kill_leader(stop);
                self.compact();
            }
            Fault::Outage | Fault::OutageAndCompact => {
                let everyone = Vec::from_iter(0..self.replicas.len());
                self.disconnect(&everyone);
                if fault == Fault::OutageAndCompact {
                    self.compact();
                }
                if self.setup.has_lease() {
                    eventually("nobody leads", || (!self.replicas.iter().any(Replica::holds_lease)).then_some(()));
                }
                self.sleep_up_to(2 * LONGEST_DOWNTIME);
                self.reconnect(&everyone);
            }
            Fault::Partition => {
                let leader = [self.leader()];
                self.disconnect(&leader);
                self.wait_for_delivery();
                self.reconnect(&leader);
            }
        }
    }

    fn start_replicas(&mut self) {
        while let Some(proxy) = self.spare_proxies.pop() {
            let process = self.timeline.start_process(SystemTime::now());
            let mut command = self.workspace.command(&self.arguments());
            command.env("KUBECONFIG", self.cluster.kubeconfig_via(proxy.port(), "admin"));
            let log = File::create(self.logs.join(format!("{process}.log"))).unwrap();
            self.replicas.push(Replica::start(process, &mut command, proxy, &self.journal, log));
        }
    }

    fn arguments(&self) -> String {
        let mut arguments = format!("run plugins -n {} {}", self.namespace, Probe::FLAG);
        if self.setup.has_lease() {
            let deadline = self.options.allowance.as_millis();
            let duration = self.options.allowance.as_secs() + 1;
            arguments += &format!(" --leader-elect --lease-duration {duration}s --renew-deadline {deadline}ms");
            arguments += " --retry-period 400ms";
        }
        if let Some(location) = &self.options.checkpoint {
            arguments += &format!(" --checkpoint {location}");
        }
        arguments
    }

    /// Waits until a replica is in charge, and returns its index.
    fn leader(&self) -> usize {
        if !self.setup.has_lease() {
            return 0;
        }
        eventually("a replica leads", || self.replicas.iter().position(Replica::holds_lease))
    }

    fn kill_leader(&mut self, stop: Stop) {
        let leader = self.leader();
        self.killed.push(self.replicas[leader].process);
        self.stop(leader, stop);
        self.sleep_up_to(LONGEST_DOWNTIME);
    }

    fn stop_standbys(&mut self) {
        let leader = self.leader();
        for standby in (0..self.replicas.len()).rev().filter(|index| *index != leader) {
            self.stop(standby, Stop::Sigterm);
        }
    }

    fn stop(&mut self, index: usize, stop: Stop) {
        let replica = self.replicas.remove(index);
        let ending = if stop == Stop::Sigkill { Ending::Killed } else { Ending::Stopped };
        self.timeline.end_term(replica.process, SystemTime::now(), ending);
        self.spare_proxies.push(replica.proxy.clone());
        replica.stop(stop);
    }

    /// An API server keeps its own history, so it has to restart for a compaction to affect a watch.
    fn compact(&mut self) {
        let began = SystemTime::now();
        self.cluster.compact();
        self.cluster.restart_api_server();
        self.timeline.compactions.push(Compaction { began, oldest_version: self.current_version() });
    }

    fn disconnect(&mut self, indexes: &[usize]) {
        let link = if self.chance.bool() { Link::Refusing } else { Link::Stalled };
        let ending = if self.replicas.len() > 1 { Ending::Replaced } else { Ending::Suspended };
        for replica in indexes.iter().map(|index| &self.replicas[*index]) {
            if self.setup.has_lease() {
                self.timeline.end_term(replica.process, SystemTime::now(), ending);
            }
            replica.proxy.set(link);
        }
    }

    fn reconnect(&mut self, indexes: &[usize]) {
        let reconnected = SystemTime::now();
        for proxy in indexes.iter().map(|index| &self.replicas[*index].proxy) {
            proxy.set(Link::Refusing);
            proxy.set(Link::Up);
        }
        self.wait_for_delivery();
        if self.setup.has_lease() {
            for index in indexes {
                self.timeline.begin_term(self.replicas[*index].process, reconnected, SystemTime::now());
            }
        }
    }

    /// Waits until a plugin has had a change that is yet to be made.
    fn wait_for_delivery(&self) {
        let version = self.current_version();
        eventually("a plugin gets a new change", || (self.journal.newest() > version).then_some(()));
    }

    /// Waits until the plugins have nothing left to do, and returns every write of the stage.
    fn drain(&self, etcd: &EtcdWatch) -> Vec<EtcdWrite> {
        let last = version_of(&self.namespace.put("last", 0));
        let probe = self.replicas[self.leader()].probe();
        eventually("the plugins have finished", || {
            let calls = self.journal.calls();
            sleep(SILENCE);
            let is_idle = probe.metric("workqueue_depth") == Some(0.0) && self.journal.calls() == calls;
            (is_idle && self.journal.has_reached_every_plugin(last)).then_some(())
        });
        let mut writes = Vec::new();
        eventually("etcd has reported the last write", || {
            writes.extend(etcd.take());
            (writes.last()?.revision == last).then_some(())
        });
        writes
    }

    fn current_version(&self) -> u64 {
        let path = format!("{}?limit=1", self.namespace.path("v1", "ConfigMap"));
        version_of(&eventually("the API server answers", || self.api.try_send("GET", &path, &().into()).ok()))
    }

    fn sleep_up_to(&mut self, longest: Duration) {
        sleep(longest.mul_f64(self.chance.f64()));
    }
}

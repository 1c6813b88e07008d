//! Writes, faults and reloads all at once, against a real API server. Does every plugin end up right?
//!
//! The server is behind a proxy. The test writes and deletes 300 ConfigMaps as fast as the server allows. Four
//! plugins watch them: one with a resync, one with a label selector, one with a queue of 2, and one that fails and
//! panics. A module is replaced every second or two, one time in ten by half a file.
//!
//! A fault comes every few seconds. The connection is cut, refused or stalled, the host is frozen with SIGSTOP, or the
//! API server is killed. Or etcd is compacted, and the server restarted, while the host is cut off.
//!
//! Each event must be well-formed, as `docs/guarantees.md` defines it. At the end, the objects that each plugin has
//! rebuilt from its events must equal the server's. The run exits 1 on any mismatch. Memory is sampled every 20 s.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fastrand::Rng;
use kubehook_tests::{Api, Cluster, DEADLINE, Host, Link, Proxy, Workspace, World, config_map, revised};
use rustix::process::Signal;
use serde_json::{Value, json};

const OBJECTS: u32 = 300;
const REPORT_EVERY: Duration = Duration::from_secs(20);
/// Each plugin's tag, and its label selector.
const PLUGINS: [(&str, &str); 4] = [("all", ""), ("selected", "shade=dark"), ("cramped", ""), ("flaky", "")];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Cut,
    Refuse,
    Stall,
    Freeze,
    Restart,
    /// Changes are made, and etcd and the API server forget them, before the host can see them.
    Expire,
}

#[derive(Default)]
struct Tally {
    writes: AtomicU64,
    reloads: AtomicU64,
    faults: AtomicU64,
}

struct Audit {
    worlds: BTreeMap<&'static str, World>,
    merged: usize,
    inferred_deletes: usize,
}

pub fn run(seconds: u64, seed: u64) -> ExitCode {
    println!("{seconds} s of writes, faults and reloads, with seed {seed}");
    let mut cluster = Cluster::start();
    let (api, proxy, workspace) = (cluster.api(), Proxy::to(cluster.port()), workspace());
    let namespace = api.namespace("soak");
    let path = namespace.path("v1", "ConfigMap");
    let host = workspace.start_on(
        &cluster.kubeconfig_via(proxy.port(), "admin"),
        &format!("run plugins -n {namespace} --watch-silence 5s"),
    );
    host.logged_times("started", PLUGINS.len());

    let (started, tally) = (Instant::now(), Tally::default());
    let goes_on = || started.elapsed().as_secs() < seconds;
    let mut audit = Audit {
        worlds: PLUGINS.iter().map(|(tag, _)| (*tag, World::default())).collect(),
        merged: 0,
        inferred_deletes: 0,
    };
    let report = |audit: &mut Audit| {
        audit.read(&host);
        let [writes, faults, reloads] = [&tally.writes, &tally.faults, &tally.reloads].map(|count| count.load(Relaxed));
        let (time, events, wrong) = (started.elapsed().as_secs(), audit.events(), audit.ill_formed().count());
        println!("{time:>6} {writes:>8} {events:>8} {faults:>7} {reloads:>8} {wrong:>11} {:>7.1}", host.memory());
    };
    println!("time/s   writes   events  faults  reloads  ill-formed     MiB");
    let faults = thread::scope(|scope| {
        scope.spawn(|| write(&api, &path, Rng::with_seed(seed), &tally, goes_on));
        scope.spawn(|| reload(&workspace, Rng::with_seed(seed), &tally, goes_on));
        let faults = scope.spawn(|| disturb(&mut cluster, &proxy, &host, Rng::with_seed(seed), &tally, goes_on));
        while goes_on() {
            sleep(REPORT_EVERY.min(Duration::from_secs(seconds).saturating_sub(started.elapsed())));
            report(&mut audit);
        }
        faults.join().unwrap()
    });

    let truth = PLUGINS.map(|(tag, selector)| (tag, api.get(&format!("{path}?labelSelector={selector}"))));
    let calm_since = Instant::now();
    let mismatches = loop {
        audit.read(&host);
        let of_plugin = |(tag, list): &(&str, Value)| {
            audit.worlds[tag].mismatches(list).iter().map(|name| format!("{tag}: {name}")).collect::<Vec<_>>()
        };
        let mismatches: Vec<String> = truth.iter().flat_map(of_plugin).collect();
        if mismatches.is_empty() || calm_since.elapsed() > DEADLINE {
            break mismatches;
        }
        sleep(Duration::from_millis(200));
    };
    report(&mut audit);
    println!("faults: {faults:?}");
    println!("{} events were merged, and {} deletes were inferred", audit.merged, audit.inferred_deletes);
    audit.ill_formed().for_each(|line| println!("ill-formed: {line}"));
    mismatches.iter().for_each(|mismatch| println!("differs from the server: {mismatch}"));
    let wrong = mismatches.len() + audit.ill_formed().count();
    println!(
        "{wrong} mismatches, over {} plugins and {} final objects",
        PLUGINS.len(),
        truth[0].1["items"].as_array().unwrap().len()
    );
    host.stop();
    if wrong == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn workspace() -> Workspace {
    let workspace =
        Workspace::with("event-log", "config: {tag: all}\nsubscriptions: [{name: configmaps, resync: 30s}]");
    workspace.add("flaky", "");
    let selected = format!("subscriptions: [{{name: configmaps, labelSelector: {}}}]", PLUGINS[1].1);
    for (tag, settings) in [("selected", selected.as_str()), ("cramped", "limits: {queue: 2}")] {
        workspace.save(
            &format!("plugins/{tag}.yaml"),
            format!("module: event-log.wasm\nconfig: {{tag: {tag}}}\n{settings}"),
        );
    }
    workspace
}

fn write(api: &Api, path: &str, mut chance: Rng, tally: &Tally, goes_on: impl Fn() -> bool) {
    while goes_on() {
        let name = format!("map-{}", chance.u32(..OBJECTS));
        let mut object = config_map(&name, chance.u64(..));
        object["metadata"]["labels"] = json!({"shade": if chance.bool() { "dark" } else { "light" }});
        let (method, body) = if chance.u8(..100) < 15 { ("DELETE", Value::Null) } else { ("APPLY", object) };
        match api.try_send(method, &format!("{path}/{name}"), &body) {
            Ok(_) => drop(tally.writes.fetch_add(1, Relaxed)),
            // The object is not there, or the server is restarting.
            Err(_) => sleep(Duration::from_millis(20)),
        }
    }
}

fn reload(workspace: &Workspace, mut chance: Rng, tally: &Tally, goes_on: impl Fn() -> bool) {
    while goes_on() {
        let name = if chance.bool() { "event-log" } else { "flaky" };
        let mut module = revised(name, chance.u32(..));
        if chance.u8(..10) == 0 {
            module.truncate(module.len() / 2);
        }
        workspace.save(&format!("plugins/{name}.wasm"), module);
        tally.reloads.fetch_add(1, Relaxed);
        sleep(Duration::from_millis(chance.u64(100..3000)));
    }
}

fn disturb(
    cluster: &mut Cluster,
    proxy: &Proxy,
    host: &Host,
    mut chance: Rng,
    tally: &Tally,
    goes_on: impl Fn() -> bool,
) -> BTreeMap<Fault, u32> {
    use Fault::{Cut, Expire, Freeze, Refuse, Restart, Stall};
    let (mut counts, mut deck) = (BTreeMap::new(), Vec::new());
    while goes_on() {
        sleep(Duration::from_millis(chance.u64(2000..9000)));
        if deck.is_empty() {
            deck = vec![Cut, Refuse, Stall, Freeze, Restart, Expire];
            chance.shuffle(&mut deck);
        }
        let (fault, lasts) = (deck.pop().unwrap(), Duration::from_millis(chance.u64(500..7000)));
        match fault {
            Cut => proxy.cut(),
            Restart => cluster.restart_api_server(),
            Freeze => {
                host.signal(Signal::STOP);
                sleep(lasts);
                host.signal(Signal::CONT);
            }
            Refuse | Stall | Expire => {
                proxy.set(if fault == Stall { Link::Stalled } else { Link::Refusing });
                sleep(lasts);
                if fault == Expire {
                    cluster.compact();
                    cluster.restart_api_server();
                }
                proxy.set(Link::Up);
            }
        }
        *counts.entry(fault).or_default() += 1;
        tally.faults.fetch_add(1, Relaxed);
    }
    counts
}

impl Audit {
    fn read(&mut self, host: &Host) {
        for line in host.take_lines() {
            self.merged += usize::from(line["merged"] == true);
            self.inferred_deletes += usize::from(line["finalStateUnknown"] == true);
            self.worlds.get_mut(line["tag"].as_str().unwrap()).unwrap().read(&line);
        }
    }

    fn events(&self) -> usize {
        self.worlds.values().map(|world| world.events).sum()
    }

    fn ill_formed(&self) -> impl Iterator<Item = &Value> {
        self.worlds.values().flat_map(|world| &world.ill_formed)
    }
}

//! `--leader-elect`, with real processes on a real Lease.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, SystemTime};

use kubehook_tests::{Cluster, Link, Namespace, Probe, Proxy, Workspace, component, eventually, revised};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::Watched;
use crate::capabilities::web::Web;
use crate::{brief, namespace};

/// Short, with room for a busy machine.
const QUICK: &str = "--leader-elect --lease-duration 8s --renew-deadline 6s --retry-period 500ms";
/// With these, nothing happens by expiry or by asking again.
const SLOW: &str = "--leader-elect --lease-duration 1h --renew-deadline 50m --retry-period 30m";
const MAPS: &str = "subscriptions: [{apiVersion: v1, kind: ConfigMap, name: maps}]";

fn lease(namespace: &Namespace) -> Value {
    Cluster::shared().api().get(&format!("{}/kubehook", namespace.path("coordination.k8s.io/v1", "Lease")))["spec"]
        .take()
}

fn time(stamp: &Value) -> SystemTime {
    humantime::parse_rfc3339(stamp.as_str().unwrap()).unwrap()
}

/// Runs event-log under another plugin's name, so that its host is a standby for that plugin.
fn event_log_as(name: &str) -> Workspace {
    let workspace = Workspace::default();
    workspace.save(&format!("plugins/{name}.wasm"), component("event-log"));
    workspace
}

impl Watched {
    #[track_caller]
    fn leading(self) -> Self {
        self.probe.shows("/plugins/0/state", "running");
        self
    }

    #[track_caller]
    fn standing_by(self) -> Self {
        self.probe.shows("/plugins/0/state", "standby");
        self.probe.ready();
        self
    }
}

#[test]
fn after_kill_9_the_standby_acts_when_the_lease_ends_and_handles_every_final_state() {
    let (here, workspace) = (namespace("failover"), Workspace::with("event-log", ""));
    (0..20).for_each(|index| drop(here.put(&format!("map-{index}"), 0)));
    let leader = Watched::start_in(&workspace, &here, "--leader-elect").leading();
    let standby = Watched::start_in(&workspace, &here, "--leader-elect").standing_by();
    here.put("later", 0);
    leader.host.line(json!({"name": "later"}));
    standby.probe.measures("kubehook_informer_objects", 21);
    assert_eq!((standby.probe.metric("workqueue_adds_total"), standby.host.lines()), (Some(0.0), Vec::new()));
    assert_eq!(standby.probe.status()["lease"]["holder"], leader.probe.status()["lease"]["identity"]);

    let has_taken_over = AtomicBool::new(false);
    let last = thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..600).take_while(|_| !has_taken_over.load(SeqCst)) {
                here.put(&format!("map-{}", round % 30), round);
                (round % 7 == 0).then(|| here.delete(&format!("map-{}", round % 30)));
                thread::sleep(Duration::from_millis(100));
            }
        });
        leader.host.signal(Signal::KILL);
        leader.host.wait();
        let last = lease(&here);
        standby.host.line(json!({}));
        has_taken_over.store(true, SeqCst);
        last
    });
    let taken = lease(&here);
    assert_eq!(
        (&taken["leaseDurationSeconds"], &last["leaseTransitions"], &taken["leaseTransitions"]),
        (&json!(15), &json!(0), &json!(1))
    );
    let unheld = time(&taken["acquireTime"]).duration_since(time(&last["renewTime"])).unwrap();
    assert!((15..20).contains(&unheld.as_secs()), "{unheld:?}");

    here.put("last", 0);
    standby.host.line(json!({"name": "last"}));
    let last_lines = BTreeMap::from_iter(standby.host.lines().into_iter().map(|line| (line["name"].to_string(), line)));
    let known = last_lines.into_values().filter(|line| line["event"] != "delete").collect::<Vec<_>>();
    let listed = Cluster::shared().api().get(&here.path("v1", "ConfigMap"))["items"].take();
    let listed = Vec::from_iter(listed.as_array().unwrap().iter().map(|item| item["metadata"].clone()));
    assert_eq!(brief(&known, "name uid resourceVersion"), brief(&listed, "name uid resourceVersion"));
    assert_eq!(standby.probe.metric("kubehook_informer_relists_total"), Some(0.0));
    // Each host's first list, and the list of one object that tells a new leader how far to catch up. The first
    // leader makes that one only if its cache has synced before it leads.
    let lists = Cluster::shared().requests(&here.name).iter().filter(|request| *request == "list configmaps").count();
    assert!(matches!(lists, 3 | 4), "{lists}");
}

#[test]
fn sigterm_hands_over_at_once_even_while_a_call_hangs() {
    let (here, stuck) = (namespace("handover"), Workspace::with("sleeps", "limits: {timeout: 1h}"));
    let workspace = event_log_as("sleeps");
    here.put("bad", 0);
    let first = Watched::start_in(&stuck, &here, SLOW).leading();
    eventually("the call runs", || first.probe.metric("workqueue_longest_running").filter(|seconds| *seconds > 0.0));
    let second = Watched::start_in(&workspace, &here, SLOW).standing_by();
    first.host.signal(Signal::TERM);
    second.host.line(json!({"name": "bad", "initial": true}));
    first.host.logged("gave up the Lease");

    // A standby that goes leaves the Lease alone.
    let held = lease(&here);
    Watched::start_in(&workspace, &here, SLOW).standing_by().host.stop();
    assert_eq!(lease(&here), held);
    second.host.stop();
    assert_eq!(brief(&[lease(&here)], "holderIdentity leaseDurationSeconds leaseTransitions"), [" 1 1"]);
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_starts_no_write_request_or_call() {
    let (here, web) = (namespace("frozen"), Web::start());
    let origin = format!("http://{}", web.address);
    let allow =
        format!("allow: {{http: ['{origin}'], kubernetes: [{{apiVersion: v1, kind: Secret, verbs: [create]}}]}}");
    let workspace =
        Workspace::with("puppet", &format!("{MAPS}\n{allow}\nhttp: {{timeout: 1h}}\nlimits: {{timeout: 1h}}"));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": here.name, "name": "late"}});
    let steps = json!([["post", format!("{origin}/silent")], ["create", secret], ["post", format!("{origin}/late")]]);
    for name in ["a", "b"] {
        here.put_with(name, 0, "annotations", json!({"on-add": steps.to_string()}));
    }
    let frozen = Watched::start_in(&workspace, &here, QUICK);
    eventually("the first call is under way", || web.requests().pop());
    frozen.host.signal(Signal::STOP);
    let other = event_log_as("puppet");
    let _successor = Watched::start_in(&other, &here, QUICK).leading();

    frozen.host.signal(Signal::CONT);
    let call = frozen.host.line(json!({"name": "a"}));
    assert_eq!(brief(call["answers"].as_array().unwrap(), "error"), ["failed", "unavailable", "failed"]);
    let frozen = frozen.standing_by();
    frozen.probe.measures("workqueue_depth", 0);
    frozen.host.logged("no longer leading");
    assert_eq!(brief(&frozen.host.stop().lines, "call name"), ["init", "add a"]);
    assert_eq!(web.requests().len(), 1);
    let late = format!("{}?fieldSelector=metadata.name%3Dlate", here.path("v1", "Secret"));
    assert_eq!(Cluster::shared().api().get(&late)["items"], json!([]));
}

#[test]
fn a_leader_that_is_cut_off_stands_by_and_later_goes_on_where_it_stopped() {
    let (here, proxy) = (namespace("cut-off"), Proxy::to(Cluster::shared().port()));
    let workspace = Workspace::with("puppet", &format!("{MAPS}\nconfig: {{init: [[every, tick, 50]]}}"));
    here.put("a", 0);
    here.put("b", 0);
    let arguments = format!("run plugins -n {here} {QUICK} {}", Probe::FLAG);
    let Watched { host, probe } =
        Watched::of(workspace.start_on(&Cluster::shared().kubeconfig_via(proxy.port(), "admin"), &arguments));
    host.lines_like(json!({"call": "timer"}), 3);

    proxy.set(Link::Stalled);
    host.logged("was not renewed within 6s");
    probe.not_ready(&format!("Lease {here}/kubehook: the API server did not answer"));
    here.delete("b");
    proxy.set(Link::Refusing);
    probe.not_ready("cannot reach the API server");
    host.take_lines();
    let calls = probe.metric("kubehook_plugin_calls_total");
    host.logged("is down, and will be retried");
    assert_eq!(probe.metric("kubehook_plugin_calls_total"), calls);

    proxy.set(Link::Up);
    host.line(json!({"call": "delete", "name": "b"}));
    host.lines_like(json!({"call": "timer"}), 3);
    let calls = brief(&host.lines(), "call name");
    assert_eq!(Vec::from_iter(calls.iter().filter(|call| !call.starts_with("timer"))), ["delete b"]);
    probe.ready();
}

#[test]
fn a_standby_follows_its_files_touches_no_finalizer_and_takes_over_with_its_last_good_version() {
    let (here, idle) = (namespace("standby"), event_log_as("puppet"));
    let settings = "subscriptions: [{apiVersion: v1, kind: ConfigMap, finalizer: true}, {apiVersion: no.test/v1, kind: No, optional: true}]\n\
                    allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [patch]}]}";
    let workspace = Workspace::with("puppet", settings);
    here.put("a", 0);
    let leader = Watched::start_in(&idle, &here, SLOW).leading();
    let standby = Watched::start_in(&workspace, &here, SLOW).standing_by();
    workspace.save("plugins/puppet.wasm", revised("puppet", 1));
    let digest = kubehook_sandbox::Module::new(revised("puppet", 1)).digest().to_owned();
    standby.probe.shows("/plugins/0/digest", digest.as_str());
    workspace.save("plugins/puppet.wasm", "not a module");
    standby.probe.shows("/plugins/0/state", "stale");
    let finalizers =
        || Cluster::shared().api().get(&format!("{}/a", here.path("v1", "ConfigMap")))["metadata"]["finalizers"].take();
    assert_eq!((finalizers(), standby.host.lines()), (Value::Null, Vec::new()));

    leader.host.stop();
    standby.host.line(json!({"call": "add", "name": "a"}));
    assert_eq!(finalizers(), json!(["puppet.kubehook.io/configmaps"]));
    assert_eq!(
        brief(standby.probe.status()["plugins"].as_array().unwrap(), "state digest"),
        [format!("stale {digest}")]
    );
}

#[test]
fn a_lease_expires_by_the_local_clock_whatever_times_it_holds_and_also_if_it_is_deleted() {
    let (here, workspace) = (namespace("clocks"), Workspace::with("event-log", ""));
    let renew = |renewed: String| {
        let spec = json!({"holderIdentity": "another", "leaseDurationSeconds": 6, "renewTime": renewed, "leaseTransitions": 4});
        here.apply(&json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "kubehook"}, "spec": spec}));
    };
    let (is_renewing, api) = (AtomicBool::new(true), Cluster::shared().api());
    renew("2000-01-01T00:00:00.000000Z".to_owned());
    let standby = thread::scope(|scope| {
        scope.spawn(|| {
            for round in (1..400).take_while(|_| is_renewing.load(SeqCst)) {
                renew(format!("2000-01-01T00:00:00.{round:06}Z"));
                thread::sleep(Duration::from_millis(250));
            }
        });
        let standby = Watched::start_in(&workspace, &here, QUICK).standing_by();
        let since = time(&lease(&here)["renewTime"]);
        eventually("it has outlasted its duration", || {
            (time(&lease(&here)["renewTime"]) > since + Duration::from_micros(28)).then_some(())
        });
        is_renewing.store(false, SeqCst);
        standby
    });
    assert!(!standby.host.log().contains("leading"));

    let before = SystemTime::now();
    renew("2200-01-01T00:00:00.000000Z".to_owned());
    let standby = standby.leading();
    assert!(time(&lease(&here)["acquireTime"]) >= before + Duration::from_secs(6));
    assert_eq!(lease(&here)["leaseTransitions"], 5);

    let before = SystemTime::now();
    renew("2200-01-01T00:00:00.000001Z".to_owned());
    standby.host.logged("has another holder");
    api.send("DELETE", &format!("{}/kubehook", here.path("coordination.k8s.io/v1", "Lease")), &Value::Null);
    standby.host.logged_times("leading: this host", 2);
    assert!(time(&lease(&here)["acquireTime"]) >= before + Duration::from_secs(6));
}

#[test]
fn of_several_that_reach_for_a_free_lease_one_gets_it() {
    let (here, workspace) = (namespace("race"), Workspace::with("event-log", ""));
    let mut hosts: Vec<_> = (0..5).map(|_| Watched::start_in(&workspace, &here, SLOW)).collect();
    for transitions in 0..4 {
        let holder = eventually("all agree", || {
            let views: Vec<_> = hosts.iter().map(|watched| watched.probe.status()["lease"].take()).collect();
            let holder = views.iter().position(|view| view["leader"] == true)?;
            views.iter().all(|view| view["holder"] == views[holder]["identity"]).then_some(holder)
        });
        assert_eq!(lease(&here)["leaseTransitions"], transitions);
        let leader = hosts.remove(holder);
        assert!(hosts.iter().all(|watched| !watched.host.log().contains("leading")));
        leader.host.stop();
    }
}

#[test]
fn without_the_rules_that_rbac_prints_it_is_not_ready_and_says_why() {
    let (cluster, here, workspace) = (Cluster::shared(), namespace("lease-rules"), Workspace::with("event-log", ""));
    let grant = |flags: &str| {
        cluster.kubectl(
            "apply -f -",
            workspace.run(&format!("rbac plugins -n {here} --user limited {flags}")).expect(0, &[]).stdout,
        )
    };
    grant("");
    let arguments = format!("run plugins -n {here} {QUICK} --shard 1/2 --lease ours --checkpoint none {}", Probe::FLAG);
    let Watched { host, probe } = Watched::of(workspace.start_on(&cluster.kubeconfig("limited"), &arguments));
    probe.not_ready(r#""ours-1-of-2" is forbidden"#);
    grant(&format!("--lease {here}/ours --shards 2"));
    probe.shows("/lease/leader", true);
    assert!(host.stop().log.contains("gave up the Lease"));
}

#[test]
fn flags_that_would_be_unsafe_or_do_nothing_are_refused() {
    let workspace = Workspace::default();
    workspace.save("plugins/event-log.wasm", component("event-log"));
    for (flags, message) in [
        ("run plugins --leader-elect --dry-run", "cannot be used with"),
        ("run plugins --leader-elect --once", "cannot be used with"),
        ("run plugins --leader-elect --from plugins", "cannot be used with"),
        ("run plugins --lease a", "--leader-elect"),
        ("run plugins --leader-elect --lease a/B", "is not a name"),
        ("run plugins --leader-elect --lease-duration 10s", "must be shorter than the lease duration"),
        ("run plugins --leader-elect --lease-duration 15500ms", "whole seconds"),
        ("run plugins --leader-elect --retry-period 9s", "the retry period must be"),
        ("run plugins --leader-elect --retry-period 0s", "the retry period must be"),
        ("run plugins --shard 3/3", "the last of 3 is 2/3"),
        ("run plugins --shard 0/0", "1 to 1000 shards"),
        ("run plugins --shard 3", "write a shard as I/N"),
        ("rbac plugins --lease a", "needs a namespace"),
    ] {
        workspace.run(flags).expect(2, &[message]);
    }
}

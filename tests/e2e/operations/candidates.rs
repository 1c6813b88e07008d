//! Which of several hosts may lead, and what a host does before it acts.

use kubehook_tests::{Cluster, Link, Proxy, Workspace, component};
use serde_json::json;

use super::Watched;
use crate::{brief, namespace};

/// With these, no Lease expires during a test.
const LASTING: &str = "--lease-duration 1h --renew-deadline 50m";

#[test]
fn a_ready_standby_goes_before_an_unready_one_which_leads_if_it_is_alone() {
    let here = namespace("readiest");
    let [sound, broken] = [(); 2].map(|()| Workspace::with("event-log", ""));
    broken.save("plugins/other.wasm", "not a module");
    let flags = format!("--leader-elect {LASTING} --retry-period 10s");
    let mut leader = Watched::start_in(&sound, &here, &flags);
    leader.probe.shows("/lease/leader", true);
    let unready = Watched::start_in(&broken, &here, &flags);
    unready.probe.shows("/plugins/0/state", "standby");
    for _ in 0..3 {
        let ready = Watched::start_in(&sound, &here, &flags);
        ready.probe.ready();
        leader.host.stop();
        ready.probe.shows("/lease/leader", true);
        leader = ready;
    }
    assert!(!unready.host.log().contains("leading: "));
    leader.host.stop();
    unready.probe.shows("/lease/leader", true);
}

#[test]
fn a_host_that_shares_no_plugin_with_the_leader_says_so_and_is_not_ready() {
    let here = namespace("strangers");
    let [first, second] = ["event-log", "scripted"].map(|plugin| Workspace::with(plugin, ""));
    let flags = format!("--leader-elect {LASTING}");
    let leader = Watched::start_in(&first, &here, &flags);
    leader.probe.shows("/lease/leader", true);
    let other = Watched::start_in(&second, &here, &flags);
    let reason = "its holder runs none of this host's plugins, only [event-log]; give this host another --lease";
    other.probe.not_ready(reason);
    other.host.logged(reason);
    assert!(second.run(&format!("status --addr {}", other.probe.address)).expect(1, &[]).stdout.contains(reason));

    first.save("plugins/scripted.wasm", component("scripted"));
    other.probe.ready();
}

#[test]
fn shards_of_another_count_wait_until_every_shard_of_the_first_has_stopped() {
    let (here, workspace) = (namespace("recounted"), Workspace::with("event-log", "namespaceLocal: true"));
    let start = |flag: &str| Watched::start_in(&workspace, &here, &format!("{flag} {LASTING} --retry-period 200ms"));
    let [first, second] = ["--shard 0/2", "--shard 1/2"].map(start);
    for shard in [&first, &second] {
        shard.probe.shows("/lease/leader", true);
    }
    let third = start("--shard 2/3");
    third.probe.not_ready("the number of shards is 2 for its holder and 3 here");
    first.host.stop();
    let whole = start("--leader-elect");
    whole.probe.not_ready("the number of shards is 2 for its holder and 1 here");
    for waiting in [&third, &whole] {
        assert!(!waiting.host.log().contains("leading: "));
    }

    third.host.stop();
    second.host.stop();
    whole.probe.shows("/lease/leader", true);
    start("--shard 0/2").probe.not_ready("the number of shards is 1 for its holder and 2 here");
}

#[test]
fn a_new_leader_whose_watch_lags_catches_up_before_its_first_call() {
    let (here, workspace) = (namespace("lagging"), Workspace::with("event-log", ""));
    let flags = format!("--leader-elect {LASTING} --checkpoint none --retry-period 500ms");
    here.put("a", 1);
    here.put("b", 1);
    let leader = Watched::start_in(&workspace, &here, &flags);
    leader.probe.shows("/lease/leader", true);
    let proxy = Proxy::to(Cluster::shared().port());
    let kubeconfig = Cluster::shared().kubeconfig_via(proxy.port(), "admin");
    let arguments =
        format!("run plugins -n {here} --listen 127.0.0.1:0 --watch-silence 30s --leader-elect --checkpoint none");
    let standby = Watched::of(workspace.start_on(&kubeconfig, &arguments));
    standby.probe.shows("/plugins/0/state", "standby");

    // The open connections stay stalled, and new ones work.
    proxy.set(Link::Stalled);
    proxy.set(Link::Up);
    here.delete("a");
    let newest = here.put("b", 2)["metadata"]["resourceVersion"].take();
    leader.host.line(json!({"resourceVersion": newest}));
    leader.host.stop();
    standby.host.line(json!({"resourceVersion": newest}));
    assert_eq!(brief(&standby.host.stop().lines, "event name"), ["add b"]);
}

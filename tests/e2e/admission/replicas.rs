//! Two replicas behind one address, under steady creates.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use kubehook_tests::{Cluster, Link, Proxy, Workspace, eventually, revised};
use serde_json::Value;

use super::balancer::Balancer;
use super::{ENFORCE, Webhook, bad, good, refusal, try_in, webhooks};
use crate::namespace;

/// Ends the creates when it is dropped, also by a panic.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

#[test]
fn no_good_request_fails_and_no_bad_one_passes_through_reloads_rotations_a_failover_and_a_rolling_restart() {
    let (cluster, shop, balancer) = (Cluster::shared(), namespace("steady"), Balancer::start());
    let workspace = Workspace::with("judge", ENFORCE);
    let flags = format!(
        "-n {shop} --admission-name {shop} --admission-url https://127.0.0.1:{} --checkpoint none
         --leader-elect --lease-duration 6s --renew-deadline 4s --retry-period 500ms",
        balancer.port
    );
    let start = |port| {
        let replica = Webhook::start_on(&workspace, &cluster.kubeconfig_via(port, "admin"), &flags);
        balancer.add(&replica);
        eventually("the replica is ready", || balancer.has(&replica).then_some(()));
        replica
    };
    let link = Proxy::to(cluster.port());
    let first = start(link.port());
    first.probe.shows("/lease/leader", true);
    let second = start(cluster.port());
    refusal(&shop, &bad(), "owner");

    let (is_over, rounds) = (AtomicBool::new(false), AtomicUsize::new(0));
    let create = || {
        let mut wrong = Vec::new();
        while !is_over.load(SeqCst) {
            wrong.extend(try_in(&shop, &good()).err());
            match try_in(&shop, &bad()) {
                Ok(_) => wrong.push("a bad one passed".to_owned()),
                Err(error) => wrong.extend(Some(error).filter(|error| !error.starts_with("403: "))),
            }
            rounds.fetch_add(1, SeqCst);
            thread::sleep(Duration::from_millis(50));
        }
        wrong
    };
    let after_more_creates = || {
        let before = rounds.load(SeqCst);
        eventually("more creates are made", || (rounds.load(SeqCst) > before + 3).then_some(()));
    };
    let client_config = || webhooks(&shop.name)[0]["clientConfig"].take();
    let rotated = |before: Value| {
        eventually("the webhook has a new path", || Some(client_config()).filter(|now| now["url"] != before["url"]))
    };
    thread::scope(|scope| {
        let stop = Stop(&is_over);
        let creators = [(); 3].map(|()| scope.spawn(create));

        let before = client_config();
        workspace.start_on(&cluster.kubeconfig("admin"), &format!("admission rotate {shop}")).wait().expect(0, &[]);
        for revision in 1..=20 {
            // A new module has to be compiled, so only some of the reloads are that.
            if revision % 10 == 0 {
                workspace.save("plugins/judge.wasm", revised("judge", revision));
            } else {
                workspace.save("plugins/judge.yaml", format!("{ENFORCE}limits: {{timeout: {}s}}", 10 + revision));
            }
            eventually("it has reloaded", || {
                let count = |replica: &Webhook| replica.host.log().matches("judge 0.1.0 (").count();
                (count(&first).min(count(&second)) > revision as usize).then_some(())
            });
        }
        let after = rotated(before.clone());
        assert_ne!(after["caBundle"], before["caBundle"]);
        second.host.logged("serving a new admission certificate");
        after_more_creates();

        link.set(Link::Refusing);
        second.probe.shows("/lease/leader", true);
        after_more_creates();
        link.set(Link::Up);

        // A deleted Secret is a rotation too, and this one runs through the restart.
        cluster.api().send("DELETE", &format!("{}/kubehook-admission", shop.path("v1", "Secret")), &Value::Null);
        eventually("the next authority is trusted", || (client_config() != after).then_some(()));
        let replacements = [second, first].map(|old| {
            let new = start(cluster.port());
            old.host.stop();
            new
        });
        rotated(after);
        after_more_creates();

        drop(stop);
        let wrong: Vec<String> = creators.into_iter().flat_map(|creator| creator.join().unwrap()).collect();
        assert_eq!(wrong, [""; 0], "in {} rounds", rounds.load(SeqCst));
        let answered = |replica: &Webhook| replica.probe.metric("kubehook_admission_reviews_total").unwrap();
        assert!(replacements.iter().map(answered).sum::<f64>() > 0.0);
    });
}

use std::collections::{BTreeMap, BTreeSet};

use kubehook_tests::{Cluster, Ended, Workspace};
use serde_json::{Value, json};

use super::{admission, pods};

const SEED: u64 = 134;
const PODS: usize = 1000;

const AT_BOTH_LEVELS: &str = "host-process host-namespaces privileged capabilities host-ports host-probes apparmor \
    selinux proc-mount seccomp sysctls";
const LEVELS: [(&str, &str); 2] = [
    ("baseline", "host-path-volumes"),
    ("restricted", "volume-types privilege-escalation run-as-non-root run-as-user"),
];

/// The last version before each change to the standards, up to the server's own version.
const OLDER_VERSIONS: [&str; 10] =
    ["v1.7", "v1.18", "v1.21", "v1.22", "v1.24", "v1.26", "v1.28", "v1.30", "v1.31", "v1.33"];
const PODS_AT_OLDER_VERSIONS: usize = 200;

#[test]
fn it_agrees_with_the_api_servers_admission_on_every_control() {
    let cluster = Cluster::start_with("--allow-privileged --feature-gates ImageVolume=true");
    let (api, pods) = (cluster.api(), pods::generate(SEED, PODS));
    let stored = api.namespace("stored");
    pods.iter().for_each(|pod| admission::store(&api, &stored.path("v1", "Pod"), pod));

    for (level, own_rules) in LEVELS {
        let expected = admission::verdicts(&api, level, "v1.34", &pods);
        let rules: Vec<&str> = AT_BOTH_LEVELS.split_whitespace().chain(own_rules.split_whitespace()).collect();
        assert_each_passes_and_fails(level, &rules, &expected);

        let workspace = Workspace::with("pod-security", &format!("config: {{level: {level}}}"));
        workspace.save("pods.json", pods.iter().map(|pod| format!("{pod}\n")).collect::<String>());
        let workloads = pods.iter().enumerate().map(|(index, pod)| format!("{}\n", workload(index, pod)));
        workspace.save("workloads.json", workloads.collect::<String>());
        let checks = [
            ("as a manifest", workspace.run("check plugins -o json -f pods.json")),
            ("as a template", workspace.run("check plugins -o json -f workloads.json")),
            (
                "as stored",
                workspace.start_on(&cluster.kubeconfig("admin"), &format!("check plugins -o json -n {stored}")).wait(),
            ),
        ];
        for (form, check) in checks {
            let mut found = failed_rules(check);
            for (pod, expected) in pods.iter().zip(&expected) {
                let found = found.remove(pod["metadata"]["name"].as_str().unwrap()).unwrap_or_default();
                assert_eq!(&found, expected, "the plugin and the server differ at {level}, {form}, on\n{pod}");
            }
        }
    }
}

#[test]
fn it_agrees_with_the_api_servers_admission_at_older_versions() {
    let cluster = Cluster::start_with("--allow-privileged --feature-gates ImageVolume=true");
    let (api, pods) = (cluster.api(), pods::generate(SEED, PODS_AT_OLDER_VERSIONS));
    let workspace = Workspace::with("pod-security", "");
    workspace.save("pods.json", pods.iter().map(|pod| format!("{pod}\n")).collect::<String>());

    // The restricted level has every change: those of the baseline, and its own.
    let mut previous: Vec<BTreeSet<String>> = Vec::new();
    for version in OLDER_VERSIONS {
        let expected = admission::verdicts(&api, "restricted", version, &pods);
        assert!(expected != previous, "no Pod shows how {version} differs from the version before it");

        workspace.save("plugins/pod-security.yaml", format!("config: {{level: restricted, version: {version}}}"));
        let mut found = failed_rules(workspace.run("check plugins -o json -f pods.json"));
        for (pod, expected) in pods.iter().zip(&expected) {
            let found = found.remove(pod["metadata"]["name"].as_str().unwrap()).unwrap_or_default();
            assert_eq!(&found, expected, "the plugin and the server differ at {version} on\n{pod}");
        }
        previous = expected;
    }
}

/// Agreement would mean little on a control that the Pods never test.
fn assert_each_passes_and_fails(level: &str, rules: &[&str], verdicts: &[BTreeSet<String>]) {
    let admitted = verdicts.iter().filter(|broken| broken.is_empty()).count();
    println!("{level}: {admitted} of {PODS} Pods are admitted");
    assert!(admitted >= 20);
    for rule in rules {
        let failures = verdicts.iter().filter(|broken| broken.contains(*rule)).count();
        println!("{level}: {failures} fail {rule}");
        assert!((10..=PODS - 10).contains(&failures), "{failures} of {PODS} Pods fail {rule} at {level}");
    }
}

/// By the name of the object.
fn failed_rules(check: Ended) -> BTreeMap<String, BTreeSet<String>> {
    let mut rules = BTreeMap::<_, BTreeSet<_>>::new();
    let mut seen = BTreeSet::new();
    for finding in serde_json::from_str::<Vec<Value>>(&check.expect(1, &[]).stdout).unwrap() {
        let text = |pointer| finding.pointer(pointer).and_then(Value::as_str).unwrap().to_owned();
        assert_eq!(text("/result"), "fail", "{finding}");
        assert!(seen.insert(["/resource/name", "/rule", "/message"].map(text)), "twice: {finding}");
        rules.entry(text("/resource/name")).or_default().insert(text("/rule"));
    }
    rules
}

/// The Pod as the template of each kind in turn.
fn workload(index: usize, pod: &Value) -> Value {
    let template = json!({"metadata": pod["metadata"], "spec": pod["spec"]});
    let usual = json!({"spec": {"template": template}});
    let kinds = [
        ("apps/v1", "Deployment", &usual),
        ("apps/v1", "ReplicaSet", &usual),
        ("apps/v1", "StatefulSet", &usual),
        ("apps/v1", "DaemonSet", &usual),
        ("v1", "ReplicationController", &usual),
        ("v1", "PodTemplate", &usual["spec"]),
        ("batch/v1", "Job", &usual),
        ("batch/v1", "CronJob", &json!({"spec": {"jobTemplate": usual}})),
    ];
    let (api_version, kind, body) = kinds[index % kinds.len()];
    let mut workload = body.clone();
    (workload["apiVersion"], workload["kind"]) = (api_version.into(), kind.into());
    workload["metadata"]["name"] = pod["metadata"]["name"].clone();
    workload
}

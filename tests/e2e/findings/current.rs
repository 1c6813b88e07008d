//! After any history, the findings are those that a model works out from scratch.

use std::collections::BTreeMap;

use kubehook_tests::Workspace;
use serde_json::{Value, json};

use super::service;

#[derive(Clone, Copy)]
struct Service {
    app: u8,
    tier: u8,
    port: u8,
}

#[derive(Clone, Copy)]
enum Lookup {
    Get(u8),
    Select { app: u8, tier: u8 },
    SelectOthers { app: u8 },
    Port(u8),
}

/// By namespace and number.
type Objects<T> = BTreeMap<(u8, u8), T>;

impl Lookup {
    fn rule_and_value(self) -> (&'static str, String) {
        match self {
            Self::Get(number) => ("get", format!("s{number}")),
            Self::Select { app, tier } => ("select", format!("app=a{app},tier=t{tier}")),
            Self::SelectOthers { app } => ("select", format!("app!=a{app}")),
            Self::Port(port) => ("port", (port + 1).to_string()),
        }
    }

    fn finds(self, own_namespace: u8, services: &Objects<Service>) -> bool {
        services.iter().any(|(&(namespace, number), service)| match self {
            Self::Port(port) => service.port == port,
            _ if namespace != own_namespace => false,
            Self::Get(wanted) => number == wanted,
            Self::Select { app, tier } => (service.app, service.tier) == (app, tier),
            Self::SelectOthers { app } => service.app != app,
        })
    }
}

fn history(seed: u64) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(seed);
    let (mut services, mut readers, mut steps) = (Objects::<Service>::new(), Objects::<Lookup>::new(), Vec::new());
    let mut is_dropped = false;
    for _ in 0..60 {
        let (key @ (namespace, number), [a, b, c]) =
            ((random.u8(..2), random.u8(..3)), [(); 3].map(|()| random.u8(..3)));
        let metadata =
            |prefix: &str| json!({"namespace": format!("n{namespace}"), "name": format!("{prefix}{number}")});
        match random.u8(..12) {
            0 | 1 if services.remove(&key).is_some() => {
                steps.push(json!({"delete": format!("Service/n{namespace}/s{number}")}))
            }
            2 if readers.remove(&key).is_some() => {
                steps.push(json!({"delete": format!("ConfigMap/n{namespace}/c{number}")}))
            }
            3 => {
                is_dropped = !is_dropped;
                steps.push(if is_dropped { "dropWatch" } else { "restoreWatch" }.into());
            }
            4 if a == 0 => steps.push("reload".into()),
            4..8 => {
                let lookup = [
                    Lookup::Get(a),
                    Lookup::Select { app: a, tier: b },
                    Lookup::SelectOthers { app: a },
                    Lookup::Port(a),
                ];
                let lookup = lookup[random.usize(..4)];
                readers.insert(key, lookup);
                let data = Value::from_iter([lookup.rule_and_value()]);
                steps.push(json!({"apply": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata("c"), "data": data}}));
            }
            _ => {
                services.insert(key, Service { app: a, tier: b, port: c });
                let mut object = service("");
                (object["metadata"], object["spec"]["ports"]) = (metadata("s"), json!([{"port": c + 1}]));
                object["metadata"]["labels"] = json!({"app": format!("a{a}"), "tier": format!("t{b}")});
                steps.push(json!({"apply": object}));
            }
        }
        if !is_dropped {
            let failing = readers.iter().filter(|((namespace, _), lookup)| !lookup.finds(*namespace, &services));
            let finding = |((namespace, number), lookup): (&(u8, u8), &Lookup)| {
                format!("{} ConfigMap/n{namespace}/c{number}", lookup.rule_and_value().0)
            };
            steps.push(json!({"expect": {"findings": Vec::from_iter(failing.map(finding))}}));
        }
    }
    steps
}

#[test]
fn findings_are_current_after_every_step_of_random_histories() {
    let tests = Vec::from_iter((0..40).map(|seed| json!({"name": format!("seed {seed}"), "steps": history(seed)})));
    let workspace = Workspace::with("judge", "");
    workspace.save("plugins/judge.test.yaml", format!("{:#}", json!({"tests": tests})));
    let ended = workspace.run("test");
    assert!(ended.stdout.ends_with("40 passed, 0 failed"), "{}{}", ended.stdout, ended.log);
}

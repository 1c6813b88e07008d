//! One script of writes, with the same outcomes on the API server and in the in-memory cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubehook_cluster::{
    Action, ApiServer, Clock, ConnectOptions, Kind, MemoryCluster, Object, ObjectKey, Projection, Write, Writer,
};
use kubehook_tests::{Cluster, eventually};
use serde_json::{Value, json};

use super::yaml;
use crate::namespace;

/// Each line is `VERB FLAGS | BODY | OUTCOME`, about the object `a`.
///
/// `uid` and `version` pin the write to the object as it is, and `old-uid` and `old-version` to the first that
/// had its name. An outcome is a reason, `gone`, or some fields of the object, where `same` is whether its version is.
fn check(api_version: &str, kind: &str, script: &str) {
    let (kind, namespace) = (Kind::new(api_version, kind).unwrap(), namespace("parity").name);
    let (cluster, memory) = (Cluster::shared(), MemoryCluster::new(Clock::system()));
    if let Some(group) = api_version.strip_suffix("/v1").filter(|group| group.contains('.')) {
        let definition = definition(group);
        cluster.kubectl("create -f -", definition.to_string());
        let get = |path: &str| cluster.api().try_send("GET", &format!("/apis/{api_version}{path}"), &Value::Null).ok();
        eventually("the kind is discovered and served", || get("").and(get("/gadgets")));
        memory.apply(definition).unwrap();
    }
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let options = ConnectOptions { kubeconfig: Some(cluster.kubeconfig("admin")), context: None };
        let server = ApiServer::connect(&options).await.unwrap();
        let key = ObjectKey::new(Some(&namespace), "a");
        let wrong = [
            ("server", play(&server, &kind, &key, script).await),
            ("memory", play(&memory, &kind, &key, script).await),
        ];
        assert!(wrong.iter().all(|(_, lines)| lines.is_empty()), "{wrong:#?}");
    });
}

fn definition(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let subresources = if group.starts_with("status") {
        json!({"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}})
    } else {
        json!({})
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("gadgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Gadget", "plural": "gadgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": subresources}],
        },
    })
}

/// The lines that ended otherwise than they say.
async fn play(cluster: &dyn Writer, kind: &Kind, key: &ObjectKey, script: &str) -> Vec<String> {
    let resource = cluster.resolve(kind).await.unwrap();
    let (mut first, mut current, mut wrong) = (None::<Object>, None::<Object>, Vec::new());
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let [words, body, wanted] = line.split('|').map(str::trim).collect::<Vec<_>>().try_into().unwrap();
        let (body, has) = (yaml(body), |flag: &str| words.split(' ').any(|word| word == flag));
        let action = match words.split(' ').next().unwrap() {
            "create" => Action::Create(body),
            "apply" => Action::Apply { body, force: has("force") },
            "merge" => Action::Merge(body),
            "strategic" => Action::Strategic(body),
            "patch" => Action::JsonPatch(body.as_array().unwrap().clone()),
            _ => Action::DELETE,
        };
        let mut write =
            Write::new(Arc::clone(&resource), key.clone(), action, if has("other") { "other" } else { "own" });
        let pin = |flag: &str| {
            current.as_ref().filter(|_| has(flag)).or(first.as_ref().filter(|_| has(&format!("old-{flag}"))))
        };
        write.subresource = ["status", "scale"].into_iter().find(|name| has(name)).map(str::to_owned);
        write.dry_run = has("dry");
        write.uid = pin("uid").map(|object| object.uid().to_owned());
        write.version = pin("version").map(|object| object.version().to_owned());

        let result = cluster.write(&write).await;
        let stored = cluster.get(&resource, key, &Projection::default()).await.unwrap();
        let is_same = stored.as_ref().map(Object::version) == current.as_ref().map(Object::version);
        assert!(is_same || result.is_ok() && !write.dry_run, "{line} changed the object");
        let outcome = match &result {
            Err(error) => format!("{:?}", error.reason).into(),
            Ok(written) => written
                .as_ref()
                .filter(|_| write.dry_run)
                .or(stored.as_ref())
                .map_or("gone".into(), |object| fields(object, is_same, &yaml(wanted))),
        };
        if outcome != yaml(wanted) {
            wrong
                .push(format!("{line}, but {outcome} {}", result.err().map(|error| error.message).unwrap_or_default()));
        }
        (first, current) = (first.or(stored.clone()), stored);
    }
    wrong
}

/// Those that `wanted` has, from the top of the object or from its metadata.
fn fields(object: &Object, is_same: bool, wanted: &Value) -> Value {
    let body: Value = object.parse().unwrap();
    let field = |name: &str| match name {
        "same" => is_same.into(),
        "terminating" => object.is_terminating().into(),
        "replicas" => body["spec"][name].clone(),
        "containers" => {
            let containers = body["spec"]["template"]["spec"][name].as_array().into_iter().flatten();
            containers.map(|container| json!([container["name"], container["image"]])).collect()
        }
        _ => body.get(name).unwrap_or(&body["metadata"][name]).clone(),
    };
    json!(wanted.as_object().into_iter().flatten().map(|(name, _)| (name, field(name))).collect::<BTreeMap<_, _>>())
}

#[test]
fn each_sort_of_write_has_the_same_result_or_the_same_error() {
    let script = "
        merge      | {data: {a: b}}                                | NotFound
        patch      | []                                            | NotFound
        delete     |                                               | NotFound
        create dry | {data: {a: '1'}}                              | {data: {a: '1'}}
        create     | {data: {a: '1', b: '1'}}                      | {data: {a: '1', b: '1'}, generation: null}
        create     | {}                                            | Conflict
        create dry | {}                                            | Conflict
        merge      | {data: {a: '2', b: null}}                     | {data: {a: '2'}, same: false}
        merge      | {data: {a: '2'}}                              | {same: true}
        merge dry  | {data: {a: '3'}}                              | {data: {a: '3'}}
        patch      | [{op: copy, from: /data/a, path: /data/c}]    | {data: {a: '2', c: '2'}}
        patch      | [{op: test, path: /data/a, value: '1'}]       | Invalid
        patch      | [{op: remove, path: /data/absent}]            | Invalid
        patch      | [{op: nonsense}]                              | Invalid
        merge      | {metadata: {name: b}}                         | Invalid
        merge      | {metadata: {labels: {a: 1}}}                  | Invalid
        merge      | {metadata: {uid: another}}                    | Invalid
        merge      | {metadata: {resourceVersion: '99999999'}}     | Conflict
        merge status | {}                                          | NotFound
        delete dry |                                               | {same: true}
        delete     |                                               | gone
        apply dry  | {data: {a: '1'}}                              | {data: {a: '1'}}
        apply      | {data: {a: '1'}}                              | {data: {a: '1'}}";
    check("v1", "ConfigMap", script);
}

const PRECONDITIONS: &str = "
    create                     | {metadata: {labels: {k: '0'}}}                     | {same: false}
    merge uid version          | {metadata: {labels: {k: '1'}}}                     | {same: false}
    patch uid version          | [{op: add, path: /metadata/labels/m, value: '1'}]  | {same: false}
    apply uid version          | {metadata: {labels: {o: '1'}}}                     | {same: false}
    merge uid old-version      | {metadata: {labels: {k: '2'}}}                     | Conflict
    patch uid old-version      | []                                                 | Conflict
    apply uid old-version      | {}                                                 | Conflict
    delete uid old-version     |                                                    | Conflict
    delete uid version         |                                                    | gone
    apply old-uid              | {}                                                 | NotFound
    apply old-uid old-version  | {}                                                 | NotFound
    create                     | {}                                                 | {same: false}
    merge old-uid              | {metadata: {labels: {k: '3'}}}                     | NotFound
    merge old-uid dry          | {}                                                 | NotFound
    patch old-uid              | []                                                 | NotFound
    apply old-uid force        | {}                                                 | NotFound
    delete old-uid             |                                                    | NotFound
    merge old-uid old-version  | {}                                                 | NotFound
    patch old-uid old-version  | []                                                 | NotFound
    apply old-uid old-version  | {}                                                 | NotFound
    delete old-uid old-version |                                                    | NotFound";

#[test]
fn another_version_is_a_conflict_and_another_uid_is_not_found() {
    check("v1", "ConfigMap", PRECONDITIONS);
    check("v1", "Secret", PRECONDITIONS);
    check("pins.parity.example.com/v1", "Gadget", PRECONDITIONS);
}

#[test]
fn an_apply_drops_what_its_manager_no_longer_sets_and_yields_to_others_unless_forced() {
    let script = "
        apply       | {data: {a: '1', b: '1'}}                 | {data: {a: '1', b: '1'}}
        apply       | {data: {a: '1', b: '1'}}                 | {same: true}
        apply other | {data: {c: '1'}}                         | {data: {a: '1', b: '1', c: '1'}}
        apply       | {data: {a: '2'}}                         | {data: {a: '2', c: '1'}}
        apply       | {data: {a: '2', c: '2'}}                 | Conflict
        apply force | {data: {a: '2', c: '2'}}                 | {data: {a: '2', c: '2'}}
        merge other | {data: {a: '3'}}                         | {data: {a: '3', c: '2'}}
        apply       | {data: {a: '2', c: '2'}}                 | Conflict
        apply       | {data: {c: '2'}}                         | {data: {a: '3', c: '2'}}
        apply       | {metadata: {finalizers: [a.test/x]}}     | {data: {a: '3'}, finalizers: [a.test/x]}
        apply other | {metadata: {finalizers: [a.test/z]}}     | {finalizers: [a.test/x, a.test/z]}
        apply       | {}                                       | {finalizers: [a.test/z]}";
    check("v1", "ConfigMap", script);
}

#[test]
fn a_secret_takes_string_data() {
    let script = "
        create | {stringData: {a: x}}                   | {data: {a: eA==}, stringData: null}
        merge  | {stringData: {b: x}}                   | {data: {a: eA==, b: eA==}, stringData: null}
        apply  | {stringData: {c: x}}                   | {data: {a: eA==, b: eA==, c: eA==}}";
    check("v1", "Secret", script);
}

#[test]
fn the_status_of_a_custom_resource_is_written_apart_and_pinned_by_uid() {
    let script = "
        apply status              | {status: {s: 1}}                       | NotFound
        create                    | {spec: {s: 1}, status: {s: 1}}         | {generation: 1, status: null}
        merge                     | {status: {s: 1}}                       | {same: true}
        merge status uid          | {spec: {s: 2}, status: {s: 2}}         | {generation: 1, spec: {s: 1}, status: {s: 2}}
        patch status uid version  | [{op: add, path: /status/t, value: 1}] | {status: {s: 2, t: 1}}
        apply status uid          | {status: {u: 1}}                       | {status: {s: 2, t: 1, u: 1}}
        apply status uid          | {status: {s: 3}}                       | Conflict
        apply status uid dry      | {status: {v: 1}}                       | {status: {s: 2, t: 1, v: 1}}
        merge status uid old-version | {status: {s: 3}}                    | Conflict
        merge                     | {spec: {s: 2}}                         | {generation: 2, status: {s: 2, t: 1, u: 1}}
        merge                     | {metadata: {labels: {a: b}}}           | {generation: 2, same: false}
        delete                    |                                        | gone
        apply status old-uid      | {status: {s: 1}}                       | NotFound
        create                    | {}                                     | {generation: 1}
        merge status old-uid      | {status: {s: 1}}                       | NotFound
        patch status old-uid      | [{op: add, path: /status, value: {}}]  | NotFound
        apply status old-uid      | {status: {s: 1}}                       | NotFound";
    check("status.parity.example.com/v1", "Gadget", script);
}

#[test]
fn without_the_subresource_a_status_is_content_like_any_other() {
    let script = "
        create       | {status: {s: 1}} | {generation: 1, status: {s: 1}}
        merge        | {status: {s: 2}} | {generation: 2, status: {s: 2}}
        merge status | {status: {s: 3}} | NotFound";
    check("plain.parity.example.com/v1", "Gadget", script);
}

#[test]
fn a_built_in_kind_counts_generations_and_pins_its_status_too() {
    let template = "{metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}";
    let create = format!(
        "create | {{spec: {{replicas: 1, selector: {{matchLabels: {{a: b}}}}, template: {template}}}}} | {{generation: 1}}"
    );
    let script = format!(
        "{create}
        merge                | {{spec: {{replicas: 2}}}}                          | {{generation: 2}}
        merge status uid     | {{spec: {{replicas: 3}}, status: {{replicas: 1}}}} | {{generation: 2, replicas: 2, status: {{replicas: 1}}}}
        merge                | {{metadata: {{labels: {{a: b}}}}}}                 | {{generation: 2}}
        merge                | {{metadata: {{annotations: {{a: b}}}}}}            | {{generation: 3}}
        delete               |                                                    | gone
        {create}
        merge status old-uid | {{status: {{replicas: 1}}}}                        | NotFound
        apply status old-uid | {{status: {{replicas: 1}}}}                        | NotFound"
    );
    check("apps/v1", "Deployment", &script);
}

#[test]
fn finalizers_hold_an_object_until_the_last_is_off() {
    let script = "
        create | {metadata: {finalizers: [a.test/x, a.test/z]}}   | {generation: 1, terminating: false}
        delete |                                                  | {generation: 2, terminating: true}
        delete |                                                  | {same: true}
        create | {}                                               | Conflict
        merge  | {metadata: {finalizers: [a.test/x, a.test/new]}} | Invalid
        merge  | {metadata: {deletionTimestamp: null}}            | {terminating: true}
        merge  | {spec: {s: 1}}                                   | {generation: 3}
        merge  | {metadata: {finalizers: [a.test/z]}}             | {finalizers: [a.test/z]}
        merge dry | {metadata: {finalizers: []}}                  | {terminating: true}
        merge  | {metadata: {finalizers: []}}                     | gone";
    check("held.parity.example.com/v1", "Gadget", script);
}

const WORKLOAD: &str = "{spec: {replicas: 1, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}, {name: b, image: b}]}}}}";

#[test]
fn a_scale_changes_the_replicas_alone_and_is_pinned_by_uid() {
    let script = format!(
        "
        merge scale             | {{spec: {{replicas: 2}}}}  | NotFound
        create                  | {WORKLOAD}                 | {{replicas: 1, generation: 1}}
        merge scale uid         | {{spec: {{replicas: 2}}}}  | {{replicas: 2, generation: 2}}
        merge scale             | {{spec: {{replicas: 2}}}}  | {{same: true}}
        merge scale             | {{spec: {{replicas: -1}}}} | Invalid
        merge scale old-version | {{spec: {{replicas: 3}}}}  | Conflict
        apply scale force       | {{spec: {{replicas: 4}}}}  | {{replicas: 4}}
        patch scale             | [{{op: replace, path: /spec/replicas, value: 0}}] | {{replicas: 0}}
        delete                  |                            | gone
        create                  | {WORKLOAD}                 | {{replicas: 1}}
        merge scale old-uid     | {{spec: {{replicas: 2}}}}  | NotFound"
    );
    check("apps/v1", "Deployment", &script);
    check("status-and-scale.parity.example.com/v1", "Gadget", &script);
    check("v1", "ConfigMap", "create | {} | {same: false}\n merge scale | {} | NotFound");
}

#[test]
fn a_strategic_merge_patch_merges_containers_by_name_and_is_only_for_built_in_kinds() {
    let patch = |containers: &str| format!("{{spec: {{template: {{spec: {{containers: [{containers}]}}}}}}}}");
    let script = [
        format!("create | {WORKLOAD} | {{containers: [[a, a], [b, b]]}}"),
        format!("strategic uid | {} | {{containers: [[a, a], [b, new]]}}", patch("{name: b, image: new}")),
        format!("strategic | {} | {{containers: [[c, c], [a, a], [b, new]]}}", patch("{name: c, image: c}")),
        format!("strategic | {} | {{containers: [[c, c], [b, new]]}}", patch("{name: a, $patch: delete}")),
        format!("strategic | {} | {{containers: [[d, d]]}}", patch("{$patch: replace}, {name: d, image: d}")),
        "strategic old-version | {spec: {replicas: 2}} | Conflict".to_owned(),
    ];
    check("apps/v1", "Deployment", &script.join("\n"));
    check("strategic.parity.example.com/v1", "Gadget", "create | {} | {same: false}\n strategic | {} | Invalid");
}

#[test]
fn a_write_is_validated_strictly_and_gets_defaults() {
    let script = "
        create | {dtaa: {}}                 | Invalid
        create | {data: {a: 1}}             | Invalid
        apply  | {data: {a: YQ==}}          | {type: Opaque}
        apply  | {data: {a: YQ==}}          | {same: true}
        merge  | {type: Opaque, dtaa: null} | {same: true}
        merge  | {dtaa: {}}                 | Invalid
        merge  | {data: {a: '!'}}           | Invalid
    ";
    check("v1", "Secret", script);
}

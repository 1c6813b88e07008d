//! `--from`: the in-memory cluster, held against kubectl and the real one.

use std::io::Write;

use kubehook_cluster::{Clock, Kind, MemoryCluster, Resource};
use kubehook_tests::{Cluster, Host, Workspace, config_map};
use serde_json::{Value, json};

use crate::{brief, config_maps};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: NAME\ndata:\n  text: |\n    größe\n    two\n";

fn map(name: &str) -> String {
    MAP.replace("NAME", name)
}

#[test]
fn files_hold_the_same_objects_that_kubectl_reads_from_them() {
    let two = format!("{}---\n{}", map("a"), map("b"));
    let utf16: Vec<u8> = format!("\u{feff}{two}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let typed_list = json!({"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "a"}}]});
    let scalars = "apiVersion: v1\nkind: Pod\nmetadata: &m\n  name: a\n  annotations: {date: 2026-01-02, time: '12:30', v: 1.2.3}\n\
        spec:\n  hostNetwork: yes\n  hostPID: Off\n  priority: 0x10\n  volumes: [{name: v, configMap: {<<: {name: x}, defaultMode: 0644}}]\n";
    let files: [(&str, Vec<u8>); 11] = [
        ("empty documents", format!("---\n# only a comment\n---\n\n---\n{two}---\n").into()),
        ("a comment after the marker", format!("--- # first\n{}--- # second\n{}", map("a"), map("b")).into()),
        ("CRLF", two.replace('\n', "\r\n").into()),
        ("a UTF-8 mark", format!("\u{feff}{two}").into()),
        ("UTF-16", utf16),
        (
            "a List",
            json!({"apiVersion": "v1", "kind": "List", "items": [config_map("a", 1), config_map("b", 2)]})
                .to_string()
                .into(),
        ),
        ("a typed list", typed_list.to_string().into()),
        ("JSON values in a row", config_maps(&["a", "b"]).into()),
        ("JSON with tabs and a mark", format!("\u{feff}{:#}", config_map("a", "\u{1f980}")).replace("  ", "\t").into()),
        ("JSON as YAML documents", format!("---\n{}\n---\n{}", config_map("a", 1), config_map("b", 2)).into()),
        ("YAML 1.1 scalars", scalars.into()),
    ];
    let workspace = Workspace::with(
        "event-log",
        "config: {object: true}\nsubscriptions: [{name: configmaps}, {apiVersion: v1, kind: Pod}]",
    );
    for (case, content) in files {
        let theirs = Cluster::shared().kubectl("create --dry-run=client --validate=false -o json -f -", &content);
        let theirs = serde_json::Deserializer::from_str(&theirs).into_iter::<Value>().map(Result::unwrap);
        let theirs: Vec<_> = theirs.map(|object| MemoryCluster::new(Clock::system()).with_defaults(object)).collect();
        workspace.save("file", content);
        let mut ours = workspace.run("run plugins --once --from file").expect(0, &[]).lines;
        for line in &mut ours {
            *line = line["object"].take();
            line["metadata"].as_object_mut().unwrap().retain(|key, _| {
                !["uid", "resourceVersion", "creationTimestamp", "generation"].contains(&key.as_str())
            });
        }
        assert!(!ours.is_empty());
        assert_eq!(ours, theirs, "{case}");
    }
}

#[test]
fn files_that_hold_no_object_are_skipped_with_a_note_and_broken_yaml_is_an_error() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("cluster/deep/map.yml", map("a"));
    workspace.save(
        "cluster/kustomization.yaml",
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nmetadata: {name: k}",
    );
    workspace.save("cluster/values.yaml", "replicas: 3\nkind: fast");
    workspace.save("cluster/Chart.yaml", "apiVersion: v2\nname: chart");
    workspace.save("cluster/README.md", "# [not: yaml");
    workspace.save("cluster/.git/config.yaml", "[");
    std::os::unix::fs::symlink("nowhere", workspace.path("cluster/.#map.yaml")).unwrap();
    let notes = [
        "kustomization.yaml: it holds no",
        "values.yaml: it holds no",
        "Chart.yaml: it holds no",
        "README.md: it is not",
    ];
    assert_eq!(
        brief(&workspace.run("run plugins --once --from cluster").expect(0, &notes).lines, "namespace name"),
        ["default a"]
    );

    for (content, message) in [
        ("a: hunter2\nb: 2\n c: 3\n".to_owned(), "cluster/bad.yaml:3: "),
        (map("a") + "---\nkind: Pod\nmetadata: {name: a}", "cluster/bad.yaml:10: the object has no `apiVersion`"),
        ("\napiVersion: v1\nkind: Pod\nmetadata: {}".to_owned(), "cluster/bad.yaml:2: the Pod has no metadata.name"),
        (
            map("a\n  labels: {version: 1.0}"),
            "cluster/bad.yaml:1: the ConfigMap needs a string at metadata.labels.version",
        ),
    ] {
        workspace.save("cluster/bad.yaml", content);
        assert!(!workspace.run("run plugins --once --from cluster").expect(2, &[message]).log.contains("hunter2"));
    }
    workspace.save("bad.json", format!("// note\n{}", config_map("a", 1)));
    workspace.run("run plugins --once --from bad.json").expect(2, &["bad.json:1: expected value"]);
}

#[test]
fn editing_files_makes_events_and_a_broken_edit_makes_none() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("cluster/maps.yaml", format!("{}---\n{}---\n{}", map("edited"), map("removed"), map("moved")));
    let host = workspace.start("run plugins --from cluster");
    host.lines_like(json!({"event": "add"}), 3);

    workspace.save("cluster/maps.yaml", "data: [");
    host.logged("the cluster stays as it was");
    workspace.save("cluster/new/moved.yaml", map("moved"));
    workspace.save("cluster/maps.yaml", map("edited").replace("two", "three"));
    host.line(json!({"event": "update"}));
    workspace.save("cluster/new/last.yaml", map("last"));
    let lines = host.lines_like(json!({}), 6);
    assert_eq!(brief(&lines[3..], "event name"), ["delete removed", "update edited", "add last"]);
    assert_eq!(lines[4]["uid"], lines[0]["uid"]);
}

#[test]
fn kinds_come_from_the_definitions_among_the_files_and_from_stdin() {
    let settings =
        "subscriptions: [{apiVersion: example.com/v1, kind: Octopus}, {apiVersion: example.com/v1, kind: Guess}]";
    let workspace = Workspace::with("event-log", settings);
    let definition =
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: octopi.example.com},
        spec: {group: example.com, scope: Cluster, names: {kind: Octopus, plural: octopi}, versions: [{name: v1}]}}";
    workspace.save("definition.yaml", definition);
    let mut child = Host::piped(&mut workspace.command("run plugins --once -f - -f definition.yaml"));
    let objects = "{apiVersion: example.com/v1, kind: Octopus, metadata: {name: o, namespace: x}}\n---\n{apiVersion: example.com/v1, kind: Guess, metadata: {name: g}}";
    child.stdin.take().unwrap().write_all(objects.as_bytes()).unwrap();
    let ended =
        Host::collect(child).wait().expect(0, &["stdin:3: reading example.com/v1 Guess as the resource guesses"]);
    assert_eq!(brief(&ended.lines, "subscription namespace name"), ["octopi o", "guesses default g"]);

    workspace
        .run("run plugins --once -f definition.yaml")
        .expect(2, &["the cluster has no kind Guess in example.com/v1"]);
}

#[test]
fn every_kind_that_the_real_server_can_watch_is_built_in_with_its_plural_and_scope() {
    let api = Cluster::shared().api();
    let groups = api.get("/apis")["groups"].as_array().unwrap().clone();
    let versions = groups
        .iter()
        .flat_map(|group| group["versions"].as_array().unwrap())
        .map(|version| version["groupVersion"].as_str().unwrap());
    let mut checked = 0;
    for api_version in versions.filter(|version| !version.contains("example.com")).chain(["v1"]) {
        let served = api.get(&format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" }));
        for resource in served["resources"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|resource| resource["verbs"].to_string().contains("watch"))
        {
            let ours = Resource::built_in(&Kind::new(api_version, resource["kind"].as_str().unwrap()).unwrap());
            assert_eq!(
                ours.map(|ours| json!([ours.plural, ours.namespaced])),
                Some(json!([resource["name"], resource["namespaced"]]))
            );
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
}

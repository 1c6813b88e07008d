//! Manifest files and stdin.

use std::io;

use kubehook_tests::{Ended, Workspace};

use super::capped::{self, SMALL};
use super::{last_object_only, save_zeros};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: last}\n";

#[track_caller]
fn read(name: &str, content: &str, mebibytes: u64) -> Ended {
    let workspace = last_object_only();
    workspace.save(name, content);
    capped::run(&workspace, &format!("run plugins --once --from {name}"), mebibytes)
}

/// A Pod with anchors, as one document. kubectl refuses a long list in which aliases make a tenth of the values.
fn pod(number: usize) -> String {
    format!(
        "apiVersion: v1
kind: Pod
metadata:
  name: pod-{number}
  labels: &labels {{app: web}}
  annotations: {{<<: *labels, note: {}}}
spec:
  containers:
    - {{name: web, image: 'example.com/web:1', ports: [{{containerPort: 80}}], resources: {{limits: {{cpu: 1}}}}}}
",
        "x".repeat(900)
    )
}

#[test]
fn a_file_of_100_000_pods_is_read_as_documents_and_as_one_list() {
    let documents: String = (0..100_000).map(|number| pod(number) + "---\n").collect();
    assert!(documents.len() > 110_000_000);
    assert_eq!(read("all.yaml", &(documents + MAP), 700).expect(0, &[]).lines.len(), 1);

    let item = |document: &str| format!("- {}\n", document.trim_end().replace('\n', "\n  "));
    let items: String = (0..100_000).map(|number| item(&pod(number))).collect();
    let list = format!("apiVersion: v1\nitems:\n{items}{}kind: List\n", item(MAP));
    assert_eq!(read("all.yaml", &list, 700).expect(0, &[]).lines.len(), 1);
}

#[test]
fn a_file_or_a_stream_past_the_size_limit_is_refused() {
    let workspace = last_object_only();
    save_zeros(&workspace, "all.yaml", 512);
    let limit = "it is larger than the limit of 512 MiB; split it into several files";
    capped::run(&workspace, "run plugins --once --from all.yaml", SMALL).expect(2, &["all.yaml", limit]);
    let mut command = workspace.command("run plugins --once --from -");
    capped::run_command(&mut command, io::repeat(b'#'), 1024 + SMALL).expect(2, &["cannot read stdin", limit]);
}

#[test]
fn aliases_that_multiply_are_refused_in_one_document_or_over_many() {
    let aliases = |name: &str, count| vec![format!("*{name}"); count].join(",");
    let long_string = |count| format!("{MAP}a: &a {}\nb: [{}]\n", "x".repeat(200_000), aliases("a", count));
    let nested: String =
        (1..10).map(|level| format!("l{level}: &l{level} [{}]\n", aliases(&format!("l{}", level - 1), 9))).collect();
    let merged = format!("a: &a {{k: [{}]}}\nb: {{<<: [{}]}}\n---\n", "1,".repeat(300), aliases("a", 300));
    for content in [
        long_string(20_000),
        (long_string(50) + "---\n").repeat(20),
        format!("{MAP}l0: &l0 {{a: b}}\n{nested}"),
        merged.repeat(100),
    ] {
        read("app.yaml", &content, SMALL + 150)
            .expect(2, &["app.yaml:", "with its aliases expanded, the file is past"]);
    }
    assert_eq!(read("app.yaml", &long_string(50), SMALL).expect(0, &[]).lines.len(), 1);
}

#[test]
fn a_large_file_that_is_no_manifest_is_skipped_cheaply() {
    let records = r#"{"a":1},"#.repeat(6 << 20);
    for (name, content) in [
        ("data.json", format!("[{records}0]")),
        ("data.json", format!(r#"{{"items":[{records}0]}}"#)),
        ("data.json", records.replace(',', "\n")),
        ("data.yaml", "- a: 1\n".repeat(1 << 20)),
    ] {
        read(name, &content, SMALL).expect(0, &["it holds no Kubernetes object"]);
    }
    let log = read("mixed.yaml", &("a: 1\n---\n".repeat(1000) + MAP), SMALL).expect(0, &["skipped 990 more"]).log;
    assert_eq!(log.matches("skipped the document").count(), 10);
}

#[test]
fn too_many_objects_values_kinds_or_levels_are_refused() {
    let list = |items: &str| format!(r#"{{"apiVersion":"v1","kind":"PodList","items":[{items}]}}"#);
    let values = format!(r#"{{"metadata":{{"name":"a"}},"spec":[{}0]}}"#, r#"{"a":1},"#.repeat(1 << 20));
    let kinds = (0..1001).map(|kind| format!("apiVersion: a.io/v1\nkind: K{kind}\nmetadata: {{name: a}}\n---\n"));
    for (content, limit) in [
        (list(&("{},".repeat(5_000_000) + "{}")), "the limit of 1000000 objects"),
        (list(&values), "the limit of 500000 values"),
        (kinds.collect(), "the limit of 1000 kinds"),
        ((0..1000).fold(String::new(), |inner, _| list(&inner)), "the limit of 16 levels"),
        (format!("{MAP}a: {}{}", "[".repeat(127), "]".repeat(127)), "the limit of 127 levels"),
    ] {
        read("all.yaml", &content, SMALL + 100).expect(2, &["all.yaml:", limit]);
    }
    read("all.yaml", &format!("{MAP}a: {}{}", "[".repeat(126), "]".repeat(126)), SMALL).expect(0, &[]);
}

#[test]
fn a_running_host_keeps_its_objects_when_a_file_goes_past_a_limit() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("cluster/map.yaml", MAP);
    let host = workspace.start("run plugins --from cluster");
    host.line(serde_json::json!({"name": "last"}));
    save_zeros(&workspace, "cluster/map.yaml", 512);
    host.logged("larger than the limit of 512 MiB");
    workspace.save("cluster/map.yaml", format!("{MAP}---\n{}", MAP.replace("last", "next")));
    host.line(serde_json::json!({"name": "next"}));
    assert_eq!(crate::brief(&host.stop().lines, "event name"), ["add last", "add next"]);
}

//! `kubehook check` on all the files of a repository.

use std::io::Write;
use std::os::unix::fs::symlink;

use kubehook_tests::{Host, Workspace, in_repository};
use serde_json::json;

use super::{findings, saying};
use crate::brief;

/// A ConfigMap that fails the rule of its own name.
fn failing(name: &str) -> String {
    saying(name, &format!("fail {name}")).to_string()
}

fn repository(files: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::with("judge", "");
    files.iter().for_each(|(file, content)| workspace.save(&format!("repo/{file}"), content));
    workspace
}

fn check(workspace: &Workspace, arguments: &str, code: i32, fields: &str) -> Vec<String> {
    brief(&findings(&workspace.run(&format!("check plugins -o json {arguments}")).expect(code, &[])), fields)
}

#[test]
fn objects_are_found_in_hidden_folders_arrays_and_any_items() {
    let mut with_items = saying("outer", "fail outer");
    with_items["items"] = json!([saying("item", "fail item")]);
    let workspace = repository(&[
        (".deploy/a.yaml", &failing("hidden")),
        (".git/a.yaml", &failing("git")),
        ("array.json", &format!("[{}]", failing("element"))),
        ("items.json", &with_items.to_string()),
    ]);
    symlink(".", workspace.path("repo/loop")).unwrap();
    symlink(".deploy", workspace.path("repo/again")).unwrap();
    assert_eq!(check(&workspace, "repo repo/array.json", 1, "rule"), ["hidden", "element", "item"]);
}

#[test]
fn what_is_broken_is_an_error_and_the_rest_is_evaluated() {
    let workspace = repository(&[
        ("a.yaml", &format!("a: [\n---\n{}\n---\nkind: Pod\nmetadata: {{name: p}}\n---\nnote: 1", failing("after"))),
        ("b.json", r#"{"apiVersion": "#),
        ("c.yaml", "{apiVersion: v1, kind: Pod, metadata: {}}"),
        ("d.yaml", "{apiVersion: extensions/v1beta1, kind: DaemonSet, metadata: {name: old}}"),
        ("e.yaml", "{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: typo}}"),
        ("f.yaml", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}"),
    ]);
    workspace.save("repo/g.yaml", b"a: \xff");
    symlink("nowhere", workspace.path("repo/h.yaml")).unwrap();
    let mut found = check(&workspace, "repo --fail-on never", 1, "file result");
    found.sort();
    let errors = ["a", "a", "b", "c", "d", "e", "g", "h"]
        .map(|name| format!("repo/{name}.{} error", if name == "b" { "json" } else { "yaml" }));
    assert_eq!(Vec::from_iter(found.iter().filter(|line| line.ends_with("error"))), Vec::from_iter(&errors));
    let rules = check(&workspace, "repo", 1, "rule result");
    for expected in ["after fail", "not-an-object skip", "no-schema skip"] {
        assert!(rules.contains(&expected.to_owned()), "{expected} is not in {rules:?}");
    }
}

#[test]
fn files_that_are_no_manifests_make_one_line_and_pass_a_commit_that_has_only_them() {
    let workspace = repository(&[
        ("README.md", "# [not: yaml"),
        ("ci.yml", "on: push"),
        ("tsconfig.json", "{\n// strict\n}"),
        ("site.yml", "name: {{ site }} a"),
        ("patch.json", r#"[{"op": "remove", "path": "/kind"}]"#),
    ]);
    workspace.run("check plugins repo").expect(2, &["holds no Kubernetes object", "skipped 5 files with no manifest"]);
    assert!(check(&workspace, "repo/ci.yml repo/tsconfig.json", 0, "rule").is_empty());
    workspace.run("check plugins repo/typo.yaml").expect(2, &["cannot read repo/typo.yaml"]);

    workspace.save("repo/map.yaml", saying("a", "pass a").to_string());
    workspace.save("repo/account.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}");
    let summary = "skipped 5 files with no manifest\nno policy subscribes to 1 object: 1 ServiceAccount\n\
        policies: judge\n1 object evaluated: 1 pass";
    assert_eq!(workspace.run("check plugins repo").expect(0, &[]).stdout, summary);
}

#[test]
fn ignored_and_excluded_paths_are_counted_and_a_named_path_is_not_ignored() {
    let workspace = repository(&[
        (".git/HEAD", ""),
        (".gitignore", "build/\r\n*.local.yaml\r\nout/*\r\n"),
        ("app/.kubehookignore", "!kept.local.yaml"),
        ("app/kept.local.yaml", &failing("kept")),
        ("app/mine.local.yaml", &failing("mine")),
        ("build/a.local.yaml", &failing("built")),
        ("out/a.yaml", &failing("out")),
        ("vendor/a.yaml", &failing("vendor")),
    ]);
    let skips = ["it says so", "an ignore file skips 3 paths", "--exclude skips 1 path"];
    for pattern in ["vendor", "vendor/", "/vendor", "./repo/vendor", "**/vendor/*.yaml"] {
        assert_eq!(check(&workspace, &format!("repo --exclude {pattern}"), 1, "message"), skips, "{pattern}");
    }
    assert_eq!(check(&workspace, "repo/app", 1, "rule"), ["kept", "ignored"]);
    assert_eq!(check(&workspace, "repo/app/mine.local.yaml repo/build repo/out", 1, "rule"), ["mine", "built", "out"]);
    assert_eq!(check(&workspace, "repo/vendor/a.yaml --exclude vendor", 0, "rule"), ["excluded"]);
}

#[test]
fn a_chart_is_an_error_until_it_is_piped_in_and_then_findings_name_its_templates() {
    let workspace = repository(&[
        ("my chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("my chart/values.yaml", "name: web"),
        ("my chart/templates/plain.yaml", &saying("plain", "warn plain").to_string()),
        ("my chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name }}"),
        ("my chart/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}"),
    ]);
    let advice = "error the Helm chart is not rendered, so its templates are not evaluated; \
        check it with `helm template './repo/my chart' | kubehook check PLUGINS -f -`";
    assert_eq!(check(&workspace, "repo", 1, "result message"), ["warn it says so", advice]);

    let rendered = format!("---\n# Source: shop/templates/map.yaml\n{}\n---\n{}\n", failing("web"), failing("other"));
    let mut child = Host::piped(&mut workspace.command("check plugins -o json -f - repo"));
    child.stdin.take().unwrap().write_all(rendered.as_bytes()).unwrap();
    let found = findings(&Host::collect(child).wait().expect(1, &[]));
    let expected = ["web shop/templates/map.yaml", "other stdin", "plain repo/my chart/templates/plain.yaml"];
    assert_eq!(brief(&found, "rule file"), expected);

    workspace.save("saved.yaml", rendered);
    let found = check(&workspace, "saved.yaml", 1, "file line template");
    assert_eq!(found, ["saved.yaml 3 shop/templates/map.yaml", "saved.yaml 5"]);
}

#[test]
fn a_kustomization_that_changes_objects_is_an_error_and_its_patches_are_no_objects() {
    let workspace = repository(&[
        ("base/kustomization.yaml", "resources: [map.yaml]"),
        ("base/map.yaml", &saying("web", "warn base").to_string()),
        ("prod/kustomization.yaml", "resources: [../base, extra.yaml]\npatches: [{path: patches/map.yaml}]"),
        ("prod/extra.yaml", &saying("extra", "warn extra").to_string()),
        ("prod/patches/map.yaml", &failing("patch")),
        ("remote/Kustomization", "resources: ['https://example.com/app.yaml']"),
    ]);
    let expected = [
        "base warn repo/base/map.yaml",
        "extra warn repo/prod/extra.yaml",
        "not-rendered skip repo/base/kustomization.yaml",
        "not-rendered error repo/prod/kustomization.yaml",
        "not-rendered error repo/remote/Kustomization",
    ];
    assert_eq!(check(&workspace, "repo", 1, "rule result file"), expected);
    let found = check(&workspace, "repo/prod/patches/map.yaml", 1, "message");
    assert!(found.len() == 1 && found[0].contains("`kubectl kustomize ./repo/prod | kubehook check"), "{found:?}");
    assert_eq!(check(&workspace, "repo/prod/extra.yaml", 0, "rule"), ["extra"]);
}

#[test]
fn the_pre_commit_hook_runs_a_check_on_the_files_of_a_commit() {
    let hooks = std::fs::read_to_string(in_repository(".pre-commit-hooks.yaml")).unwrap();
    let hook = &kubehook_cluster::yaml::documents::<serde_json::Value>(&hooks).unwrap()[0][0];
    let workspace = repository(&[("a.yaml", &failing("a"))]);
    workspace.save("policies/judge.wasm", kubehook_tests::component("judge"));
    let command = hook["entry"].as_str().unwrap().strip_prefix("kubehook ").unwrap();
    let ended = workspace.run(&format!("{command} {} repo/a.yaml", hook["args"][0].as_str().unwrap())).expect(1, &[]);
    assert!(ended.stdout.contains("judge/a"), "{}", ended.stdout);
}

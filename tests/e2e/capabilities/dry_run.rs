//! Real events in, nothing out.

use kubehook_tests::{Cluster, Workspace};
use serde_json::{Value, json};

use super::web::Web;
use super::{Stage, outcomes};
use crate::only;

const GRANTS: &str = "kubernetes: [{apiVersion: v1, kind: '*', verbs: [get, create, patch, delete]}, \
    {apiVersion: v1, kind: Secret, verbs: [create, patch]}]";
const STEPS: &str = "
  - [merge, v1 ConfigMap $here/a, {data: {value: '2'}}]
  - [merge, v1 ConfigMap $here/a, {data: {value: '1'}}]
  - [apply, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: b}, data: {new: x}}]
  - [merge, v1 Secret $here/s, {stringData: {value: swordfish, more: swordfish}}]
  - [create, {apiVersion: v1, kind: Secret, metadata: {namespace: $here, name: t}, type: Opaque, stringData: {key: swordfish}}]
  - [delete, v1 ConfigMap $here/a]
  - [create, {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $here, name: a}}]
  - [delete, v1 ConfigMap $here/b]
  - [live, v1 ConfigMap $here/a]";
const DIFFS: &str = r##"# dry run: plugin `puppet` would patch ConfigMap $here/a
-  value: "1"
+  value: "2"
# dry run: plugin `puppet` would apply ConfigMap $here/b
+apiVersion: v1
+data:
+  new: x
+kind: ConfigMap
+metadata:
+  name: b
+  namespace: $here
# dry run: plugin `puppet` would patch Secret $here/s
-  value: "***"
+  more: "***"
+  value: "*** (changed)"
# dry run: plugin `puppet` would create Secret $here/t
+apiVersion: v1
+data:
+  key: "***"
+kind: Secret
+metadata:
+  name: t
+  namespace: $here
+type: Opaque
# dry run: plugin `puppet` would delete ConfigMap $here/a"##;

#[test]
fn each_write_is_checked_and_shown_as_a_diff_and_nothing_changes() {
    for stage in Stage::both(&format!("allow: {{{GRANTS}}}\nconfig:\n  synced:{STEPS}")) {
        stage.put_map("name: a", "1");
        stage.put_secret("name: s", "hunter2");
        let all = || Cluster::shared().kubectl(&stage.fill("get configmaps,secrets -n $here -o json"), "");
        let (before, ended) = (all(), stage.once("--dry-run").expect(0, &["may write: none, since this is a dry run"]));
        assert_eq!(all(), before);

        let synced = &only(&ended.lines, "call", "synced")[0];
        assert_eq!(outcomes(synced)[5..], ["ok", "conflict", "not-found", "ok"]);
        assert_eq!(synced["answers"][8]["ok"]["data"], json!({"value": "1"}));
        let shown: Vec<_> = ended.stdout.lines().filter(|line| line.starts_with(['#', '+', '-'])).collect();
        assert_eq!(shown.join("\n"), stage.fill(DIFFS));
        for secret in ["hunter2", "aHVudGVyMg", "swordfish", "c3dvcmRmaXNo"] {
            assert!(!ended.stdout.contains(secret) && !ended.log.contains(secret), "{secret}");
        }
    }
}

#[test]
fn the_server_judges_each_write_and_records_no_event() {
    let mut stage = Stage::real(&format!("allow: {{{GRANTS}}}"));
    stage.start_as("admin", "--dry-run");
    stage.expect(&[
        ("create, {apiVersion: v1, kind: Pod, metadata: {namespace: $here, name: a}, spec: {}}", "invalid"),
        ("delete, apps/v1 Deployment $here/a", "forbidden"),
        ("record, Seen, hello", "ok"),
        ("record, Seen, hello", "ok"),
    ]);
    assert_eq!(stage.stop().stdout.matches("+reason: Seen").count(), 2);
    assert_eq!(Cluster::shared().kubectl(&stage.fill("get events -n $here -o name"), ""), "");
}

#[test]
fn a_request_is_shown_without_its_secrets_and_is_not_sent() {
    let web = Web::start();
    let origin = format!("http://{}", web.address);
    let steps = json!([["post", "$word", "first\nsecond"], ["post", format!("{origin}/plain?a=1"), "it is $word"]]);
    let stage = Stage::in_memory(&format!(
        "allow: {{http: ['{origin}']}}\nconfig: {{synced: {steps}}}\nconfigFrom: {{word: {{secret: {{namespace: $here, name: url, key: value}}}}}}"
    ));
    stage.put_secret("name: url", &format!("{origin}/hooks/swordfish"));
    let ended = stage.once("--dry-run").expect(0, &[]);
    assert_eq!(only(&ended.lines, "call", "synced")[0]["answers"], json!([{"ok": "200 "}, {"ok": "200 "}]));
    let shown: Vec<_> =
        ended.stdout.lines().filter(|line| line.starts_with(['#', '>']) && !line.contains("content-length")).collect();
    let heading = format!("# dry run: plugin `puppet` would POST {origin}/***");
    let credential = "> authorization: ***";
    assert_eq!(shown, [&heading, credential, "> first", "> second", &heading, credential, "> it is ***"]);
    assert_eq!(web.requests(), [""; 0]);
}

#[test]
fn the_body_of_a_request_is_masked_if_the_plugin_may_read_secrets() {
    let workspace = Workspace::with(
        "cloudevents",
        "subscriptions: [{apiVersion: v1, kind: Secret}]\n\
         config: {sink: 'https://sink.example.com/swordfish', initial: true}\n\
         allow: {http: ['https://sink.example.com'], kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]}",
    );
    workspace.save("cluster.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: hunter2}}");
    let ended = workspace.run("run plugins --once --dry-run -f cluster.yaml").expect(0, &[]);
    let printed = ended.stdout + &ended.log;
    assert!(printed.contains("would POST https://sink.example.com/***") && printed.contains("bytes, masked"));
    assert!(["swordfish", "hunter2", "aHVudGVyMg"].iter().all(|secret| !printed.contains(secret)), "{printed}");
}

#[test]
fn one_plugin_can_be_a_dry_run_beside_another_that_writes() {
    let settings = |name: &str| {
        let create =
            format!("[create, {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: $here, name: {name}}}}}]");
        format!("module: puppet.wasm\nallow: {{{GRANTS}}}\nconfig: {{synced: [{create}]}}")
    };
    let stage = Stage::real(&settings("old"));
    stage.workspace.save("plugins/next.yaml", stage.fill(&(settings("new") + "\ndryRun: true\nsubscriptions: []")));
    let ended = stage.once("").expect(0, &["plugins that may write: puppet\n"]);
    assert!(ended.stdout.contains(&stage.fill("plugin `next` would create ConfigMap $here/new")), "{}", ended.stdout);
    assert_eq!([stage.stored("old").is_null(), stage.stored("new").is_null()], [false, true]);
}

#[test]
fn it_takes_hold_even_if_the_new_settings_do_not_load_and_only_sound_ones_end_it() {
    let settings = format!("allow: {{{GRANTS}}}");
    let mut stage = Stage::real(&settings);
    stage.start();
    let create =
        |name| format!("create, {{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: $here, name: {name}}}}}");
    for (count, broken, name) in [(1, "dryRun: true\ntypo: 1", "a"), (2, "dryRn: true", "b")] {
        stage.set(&format!("{settings}\n{broken}"));
        stage.host().logged_times("is stale", count);
        stage.get(&create(name));
        assert_eq!(stage.stored(name), Value::Null);
    }
    stage.reload(&settings);
    stage.get(&create("c"));
    // The events of the dry run have come again, for real.
    assert!(["a", "b", "c"].iter().all(|name| !stage.stored(name).is_null()));
}

//! `configMaps` and `configFrom`.

use kubehook_tests::{Cluster, Host, Probe};
use serde_json::json;

use super::Stage;
use crate::{brief, only};

const RULES: &str = "configMaps: [{namespace: $here, name: rules}]\nsubscriptions: [{apiVersion: v1, kind: Secret, namespaces: [$here]}]\n\
    allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]}";
const FROM_SECRET: &str = "configFrom: {word: {secret: {namespace: $here, name: token, key: value}}}";

#[test]
fn a_plugin_has_its_config_maps_before_its_first_event_and_resyncs_after_each_change() {
    for mut stage in Stage::both(RULES) {
        stage.put_map("name: rules", "1");
        stage.put_secret("name: a", "x");
        stage.start();
        stage.called("call: add, name: a, maps: {rules: {value: '1'}}");
        stage.put_map("name: rules, labels: {only: metadata}", "1");
        stage.put_map("name: rules", "2");
        stage.called("call: resync, name: a, cause: configuration, maps: {rules: {value: '2'}}");
        assert_eq!(brief(&stage.stop().lines, "call"), ["init", "configure", "add", "synced", "configure", "resync"]);
    }
}

#[test]
fn a_missing_one_is_a_load_error_that_names_it_and_ends_when_it_is_there() {
    for mut stage in Stage::both(RULES) {
        let missing = stage.fill("the ConfigMap $here/rules in `configMaps` does not exist");
        assert_eq!(stage.once("").expect(2, &[&missing]).stdout, "");
        stage.launch("");
        stage.logged(&missing);
        stage.put_map("name: rules", "1");
        stage.called("call: synced, maps: {rules: {value: '1'}}");
    }
}

#[test]
fn an_optional_one_joins_when_it_is_created() {
    for mut stage in Stage::both("configMaps: [{namespace: $here, name: extra, optional: true}]") {
        stage.start();
        stage.called("call: configure, maps: {}");
        stage.put_map("name: extra", "1");
        stage.called("call: configure, maps: {extra: {value: '1'}}");
    }
}

#[test]
fn after_a_rejected_change_or_a_delete_the_last_good_content_stays() {
    for mut stage in Stage::both(RULES) {
        stage.put_map("name: rules", "bad");
        stage.once("").expect(2, &["that value is bad"]);
        stage.put_map("name: rules", "good");
        stage.start();

        stage.put_map("name: rules", "bad");
        stage.logged("that value is bad\n  the last good configuration stays");
        stage.put_secret("name: a", "x");
        assert_eq!(stage.called("name: a")["maps"], json!({"rules": {"value": "good"}}));

        stage.remove("rules");
        stage.logged("ConfigMap/$here/rules was deleted; its last content stays in force");
        stage.put_secret("name: b", "x");
        assert_eq!(stage.called("name: b")["maps"], json!({"rules": {"value": "good"}}));

        stage.put_map("name: rules", "better");
        stage.called("call: resync, name: b, maps: {rules: {value: better}}");
    }
}

#[test]
fn a_plugin_that_rejected_its_first_content_loads_when_that_is_mended() {
    let mut stage = Stage::in_memory(RULES);
    stage.put_map("name: rules", "bad");
    stage.launch("");
    stage.logged("that value is bad");
    stage.put_map("name: rules", "good");
    stage.called("call: synced, maps: {rules: {value: good}}");
}

#[test]
fn plugins_that_name_one_config_map_share_its_watch_and_all_get_its_changes() {
    let settings = |word: &str| {
        format!("module: puppet.wasm\nconfigMaps: [{{namespace: $there, name: rules}}]\nconfig: {{word: {word}}}")
    };
    let mut stage = Stage::real(&settings("first"));
    stage.workspace.save("plugins/second.yaml", stage.fill(&(settings("second") + "\nsubscriptions: []")));
    stage.put_map("name: rules, namespace: $there", "1");
    stage.launch("");
    stage.host().lines_like(json!({"call": "synced"}), 2);
    stage.put_map("name: rules, namespace: $there", "2");
    for word in ["first", "second"] {
        stage.called(&format!("call: configure, word: {word}, maps: {{rules: {{value: '2'}}}}"));
    }
    assert_eq!(Cluster::shared().requests(&stage.there), ["list configmaps", "watch configmaps"]);
}

#[test]
fn a_value_from_a_secret_reaches_init_follows_the_secret_and_is_never_logged() {
    for mut stage in Stage::both(FROM_SECRET) {
        stage.once("").expect(2, &[&stage.fill("the Secret $here/token in `configFrom` does not exist")]);
        stage.put_secret("name: token", "hunter\"2");
        stage.start_as("admin", "--log info,plugin=debug");
        stage.called("call: init, word: '***', loud: 'HUNTER\"2'");
        stage.ask(&["blab", "give-up"]);
        stage.put_secret("name: token", "swordfish");
        stage.called("call: init, loud: SWORDFISH");
        stage.put("{apiVersion: v1, kind: Secret, metadata: {name: token}, data: {value: /w==}}");
        stage.logged("has no UTF-8 text under value, so the plugin is paused");
        stage.put_secret("name: token", "swordfish");
        stage.ask(&["blab"]);
        stage.put(r#"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: panic, annotations: {on-add: '[["panic"]]'}}}"#);
        stage.logged("there is no step panic, and the word is ***");

        let log = stage.host().log();
        assert_eq!(
            ["the word is ***", "on stderr too, it is ***", r#"no use: "***""#].map(|line| log.contains(line)),
            [true; 3]
        );
        assert!(!log.contains("hunter") && !log.contains("swordfish"), "{log}");
    }
}

#[test]
fn a_value_can_come_from_a_variable_that_the_operator_names() {
    let stage = Stage::in_memory("config: {word: {deep: [a, b], kept: 1}}\nconfigFrom: {/word/deep/1: {env: TOKEN}}");
    stage.once("").expect(2, &["the environment variable TOKEN, which is not set"]);
    let run = |arguments| Host::spawn(stage.workspace.command(arguments).env("TOKEN", "hunter2")).wait().expect(0, &[]);
    let lines = run("run plugins --once --from cluster").lines;
    assert_eq!(only(&lines, "call", "init")[0]["loud"], json!({"DEEP": ["A", "HUNTER2"], "KEPT": 1}));
    let inspected = run("inspect plugins").stdout;
    assert!(inspected.contains("the environment variable TOKEN") && !inspected.contains("hunter2"), "{inspected}");
}

#[test]
fn a_plugin_pauses_with_its_queue_while_its_secret_is_gone_and_never_uses_the_old_value() {
    let mut stage = Stage::real(&format!(
        "{FROM_SECRET}\nsubscriptions: [{{apiVersion: v1, kind: ConfigMap, namespaces: [$here]}}]"
    ));
    stage.put_secret("name: token", "revoked");
    stage.start_as("admin", Probe::FLAG);
    let probe = Probe::of(stage.host());
    Cluster::shared().kubectl(&stage.fill("delete secret token -n $here"), "");
    probe.shows("/plugins/0/state", "paused");
    probe.not_ready(&stage.fill("the Secret $here/token in `configFrom` does not exist"));
    stage.put_map("name: meanwhile", "1");
    probe.shows("/plugins/0/queue", 2);

    stage.put_secret("name: token", "fresh");
    assert_eq!(stage.called("call: add, name: meanwhile")["loud"], "FRESH");
    probe.ready();
}

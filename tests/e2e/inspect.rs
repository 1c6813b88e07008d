//! `kubehook inspect`.

use kubehook_tests::{Host, Workspace};
use serde_json::{Value, json};

pub const TYPED_GRANT: &str =
    "allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [get], namespaces: [ops, dev]}]}\n";

#[test]
fn it_shows_every_key_of_a_manifest() {
    let ended = Workspace::with("typed", TYPED_GRANT).run("inspect plugins/typed.wasm").expect(0, &[]);
    let (head, rest) = ended.stdout.split_once("(sha256:").unwrap();
    assert_eq!(head, "typed\n  module      plugins/typed.wasm\n  version     typed 0.1.0 ");
    let expected = r#")
  subscribes  configmaps: v1 ConfigMap
              everything: example.com/v1 Absent
                namespaces: team-*
                excludeNamespaces: team-z
                labelSelector: app in (api,web)
                fieldSelector: metadata.name!=x
                resync: 1m 30s
                changes: /spec/size
                events: [add, delete]
                keep: /spec
                managedFields: true
                optional: true
              nodes: v1 Node
                metadataOnly: true
  needs       {apiVersion: v1, kind: Secret, verbs: [get], namespaces: ["ops"], names: ["token"]}
  is granted  {apiVersion: v1, kind: Secret, verbs: [get], namespaces: ["ops","dev"]}
  limits      memory 128.0 MiB, timeout 10s, queue 10000, writes 200/s, checkpoint 8.0 MiB, records 4.0 MiB
  loads       yes"#;
    assert_eq!(&rest[12..], expected);
}

#[test]
fn settings_replace_the_list_and_each_entry_inherits_from_the_one_of_its_name() {
    let settings = "subscriptions:
  - {name: everything, matchLabels: {tier: db}, resync: never, excludeNamespaces: [], optional: false}
  - {apiVersion: v1, kind: Node, keep: [/spec]}";
    let ended = Workspace::with("typed", &format!("{TYPED_GRANT}{settings}")).run("inspect plugins").expect(0, &[]);
    let shown: Vec<&str> =
        ended.stdout.lines().skip(3).take_while(|line| !line.contains("needs")).map(|line| line[14..].trim()).collect();
    let expected = [
        "everything: example.com/v1 Absent",
        "namespaces: team-*",
        "labelSelector: tier=db",
        "fieldSelector: metadata.name!=x",
        "changes: /spec/size",
        "events: [add, delete]",
        "keep: /spec",
        "managedFields: true",
        "nodes: v1 Node",
        "keep: /spec",
    ];
    assert_eq!(shown, expected);
}

#[test]
fn one_plugin_that_would_not_load_makes_it_exit_2_and_the_others_are_still_shown() {
    let workspace = Workspace::with("event-log", "config: {object: hunter2}");
    workspace.add("scripted", "");
    for (name, content) in [
        ("README.md", "# x"),
        ("scripted.test.yaml", "steps: ["),
        ("kustomization.yaml", "resources: []"),
        (".hidden.wasm", ""),
    ] {
        workspace.save(&format!("plugins/{name}"), content);
    }
    let ended = workspace.run("inspect plugins").expect(
        2,
        &["plugin `event-log` would not load: its init failed: bad `config`: invalid type: string, expected a boolean"],
    );
    let verdicts: Vec<&str> =
        ended.stdout.lines().filter(|line| line.starts_with(char::is_alphabetic) || line.contains("loads")).collect();
    assert_eq!(verdicts, ["event-log", "  loads       no", "scripted", "  loads       yes"]);
    assert_eq!(ended.log.lines().count(), 1, "{}", ended.log);
}

#[test]
fn the_json_has_every_key_of_a_manifest() {
    let ended = Workspace::with("typed", TYPED_GRANT).run("inspect plugins -o json").expect(0, &[]);
    let document: Value = ended.stdout.parse().unwrap();
    assert_eq!(document["version"], env!("CARGO_PKG_VERSION"));
    let mut plugin = document["plugins"][0].clone();
    let digest = plugin["digest"].take();
    assert_eq!(digest.as_str().unwrap().strip_prefix("sha256:").unwrap().len(), 64);
    let subscriptions = plugin["subscriptions"].take();
    let rule = |namespaces: Value, names: Value| {
        json!({
            "apiVersion": "v1", "kind": "Secret", "subresource": null, "verbs": ["get"],
            "namespaces": namespaces, "excludeNamespaces": [], "names": names,
        })
    };
    let expected = json!({
        "name": "typed", "module": "plugins/typed.wasm", "loads": true, "error": null, "shadow": null,
        "manifestName": "typed", "version": "0.1.0", "digest": null, "subscriptions": null,
        "needs": {"kubernetes": [rule(json!(["ops"]), json!(["token"]))], "http": [], "files": []},
        "allow": {"kubernetes": [rule(json!(["ops", "dev"]), Value::Null)], "http": [], "files": []},
        "configMaps": [], "configFrom": [], "serviceAccount": null, "inbound": null, "admission": null,
        "waivers": [], "dryRun": false, "shard": null, "namespaceLocal": false, "concurrency": 1,
        "limits": {
            "memoryBytes": 128 << 20, "timeoutSeconds": 10.0, "queue": 10_000, "writes": 200,
            "checkpointBytes": 8 << 20, "recordsBytes": 4 << 20,
        },
    });
    assert_eq!(plugin, expected);

    let expected = json!({
        "name": "everything", "apiVersion": "example.com/v1", "kind": "Absent",
        "namespaces": ["team-*"], "excludeNamespaces": ["team-z"], "namespaceSelector": null,
        "labelSelector": "app in (api,web)", "fieldSelector": "metadata.name!=x", "resyncSeconds": 90.0,
        "changes": ["/spec/size"], "events": ["add", "delete"], "keep": ["/spec"], "metadataOnly": false,
        "managedFields": true, "optional": true, "indexes": [], "finalizer": false, "reconcile": false,
        "operations": ["CREATE", "UPDATE"], "owns": [],
    });
    assert_eq!(subscriptions[1], expected);
    assert_eq!(subscriptions[0]["keep"], Value::Null);
    assert_eq!(subscriptions[2]["metadataOnly"], true);
}

#[test]
fn both_forms_show_the_optional_settings_and_no_secret_value() {
    let settings = r#"
config: {password: hunter2}
configFrom: {region: {env: REGION}, token: {secret: {namespace: ops, name: hooks, key: token}}}
configMaps: [{namespace: ops, name: rules, optional: true}]
allow: {http: ["https://hooks.example.com"], files: [{path: ../out, as: /out, writable: true, maxSize: 1Ki}]}
serviceAccount: ops/audit
inbound: {token: {env: REGION}, rate: 5}
admission: {mode: warn}
waivers: [{rules: [host-*], labelSelector: app=agent, reason: it must, expires: 2030-01-31}]
dryRun: true
shard: 2
limits: {concurrency: 4}
"#;
    let workspace = Workspace::with("pod-security", settings);
    workspace.save("out/file", "");
    let [text, json] = ["text", "json"].map(|format| {
        let mut command = workspace.command(&format!("inspect plugins -o {format}"));
        let ended = Host::spawn(command.env("REGION", "hunter3")).wait().expect(0, &[]);
        assert!(!ended.stdout.contains("hunter") && !ended.log.contains("hunter"), "{}", ended.stdout);
        ended.stdout
    });

    let rows = r#"
  is granted  HTTP to https://hooks.example.com
              the folder {path: "../out", as: "/out", writable: true, maxSize: 1Ki}
  is given    ConfigMap ops/rules, if it exists
              the environment variable REGION
              token in Secret ops/hooks
  acts as     system:serviceaccount:ops:audit
  takes       requests with its token: 5/s, of up to 1.0 MiB
  admission   mode warn, failurePolicy Fail
  waives      rules: [host-*], labelSelector: app=agent
  dry run     yes
  shards      only number 2 runs it
  runs        up to 4 calls at once
"#;
    assert!(text.contains(rows), "{text}");

    let document: Value = json.parse().unwrap();
    let folder = json!({"path": "../out", "as": "/out", "writable": true, "maxSizeBytes": 1024, "maxFiles": null});
    let expected = json!({
        "allow": {"kubernetes": [], "http": ["https://hooks.example.com"], "files": [folder]},
        "configMaps": [{"namespace": "ops", "name": "rules", "optional": true}],
        "configFrom": [{"env": "REGION"}, {"secret": {"namespace": "ops", "name": "hooks", "key": "token"}}],
        "serviceAccount": "ops/audit",
        "inbound": {"rate": 5, "maxBodyBytes": 1 << 20},
        "admission": {"mode": "warn", "failurePolicy": "Fail"},
        "waivers": [{
            "rules": ["host-*"], "kinds": null, "namespaces": null, "names": null, "containers": null, "images": null,
            "namespaceSelector": null, "labelSelector": "app=agent", "reason": "it must",
            "expires": "2030-01-31T00:00:00Z",
        }],
        "dryRun": true, "shard": 2, "namespaceLocal": false, "concurrency": 4,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&document["plugins"][0][key], value, "{key}");
    }
}

#[test]
fn the_json_includes_what_would_not_load_with_its_error() {
    let workspace = Workspace::with("event-log", "config: {object: hunter2}");
    workspace.add("scripted", "shadow: {module: missing.wasm}");
    workspace.add("typed", "alow: {}");
    let ended = workspace.run("inspect plugins -o json").expect(2, &["plugin `event-log` would not load"]);
    assert!(!ended.stdout.contains("hunter2"), "{}", ended.stdout);
    let document: Value = ended.stdout.parse().unwrap();
    let [event_log, scripted, typed] = &document["plugins"].as_array().unwrap()[..] else { panic!("{document}") };
    let assert_fails = |entry: &Value, cause: &str| {
        assert_eq!(entry["loads"], false, "{entry}");
        assert!(entry["error"].as_str().unwrap().contains(cause), "{entry}");
    };

    assert_fails(event_log, "its init failed");
    assert_eq!(event_log["subscriptions"][0]["kind"], "ConfigMap");
    assert_fails(typed, "unknown key `alow`");
    assert_eq!(typed.get("subscriptions"), None);
    assert_eq!(scripted["loads"], true);
    assert_fails(&scripted["shadow"], "missing.wasm");
}

#[test]
fn the_json_escapes_what_a_terminal_would_act_on() {
    let workspace = Workspace::with("event-log", r#"waivers: [{rules: [a], reason: "a\u009bb"}]"#);
    let json = workspace.run("inspect plugins -o json").expect(0, &[]).stdout;
    assert!(json.contains(r#""reason": "a\u009bb""#), "{json}");
}

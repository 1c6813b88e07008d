//! `kubehook inspect`.

use kubehook_tests::Workspace;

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

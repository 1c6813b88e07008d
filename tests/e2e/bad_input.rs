//! Each mistake gets a message that names its cause.

use std::net::TcpListener;

use kubehook_tests::{Cluster, Workspace};

use crate::{config_maps, namespace};

#[test]
fn a_wrong_kubeconfig_is_named_and_never_quoted() {
    let workspace = Workspace::with("event-log", "");
    workspace.run("run plugins").expect(2, &["no cluster is configured", "--from PATH"]);
    workspace.run("run plugins --kubeconfig nowhere").expect(2, &["cannot use kubeconfig nowhere: No such file"]);

    workspace.save("broken", "users:\n- name: a\n  user:\n    token: hunter2\n   bad: [\n");
    let ended = workspace.run("run plugins --kubeconfig broken").expect(2, &["cannot use kubeconfig broken: line 5"]);
    assert!(!ended.log.contains("hunter2"));

    let kubeconfig = Cluster::shared().kubeconfig("admin");
    workspace
        .start_on(&kubeconfig, "run plugins --context prod")
        .wait()
        .expect(2, &["it has no context `prod`, only test"]);
    workspace
        .start_on(&Cluster::shared().kubeconfig("stranger"), "run plugins")
        .wait()
        .expect(2, &["does not accept these credentials"]);
}

#[test]
fn the_flag_beats_the_variable_which_beats_the_home_folder() {
    let (cluster, workspace) = (Cluster::shared(), Workspace::with("event-log", ""));
    let (good, bad) = (cluster.kubeconfig("admin"), cluster.kubeconfig("stranger"));
    let once = format!("run plugins --once -n {}", namespace("precedence"));
    workspace.save(".kube/config", std::fs::read(&good).unwrap());
    workspace.run(&once).expect(0, &[]);
    workspace.start_on(&bad, &once).wait().expect(2, &["401"]);
    workspace.start_on(&bad, &format!("{once} --kubeconfig .kube/config")).wait().expect(0, &[]);
}

#[test]
fn an_unreachable_server_is_named() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let workspace = Workspace::with("event-log", "");
    let message = format!("cannot reach the API server at https://127.0.0.1:{port}: Connection refused");
    workspace.start_on(&Cluster::shared().kubeconfig_via(port, "admin"), "run plugins").wait().expect(2, &[&message]);
}

#[test]
fn what_only_the_server_can_refuse_is_passed_on() {
    let namespace = namespace("refused");
    for (subscription, message) in [
        ("{name: configmaps, fieldSelector: data.x=1}", r#""data.x" is not a known field selector"#),
        ("{apiVersion: v1, kind: Binding}", "the API server cannot watch v1 Binding"),
        (
            "{apiVersion: nowhere.example.com/v1, kind: Thing}",
            "no kind Thing in nowhere.example.com/v1; check the spelling",
        ),
    ] {
        Workspace::with("event-log", &format!("subscriptions: [{subscription}]")).start_in(&namespace).logged(message);
    }
}

#[test]
fn a_mistake_in_the_settings_has_its_file_line_and_cause() {
    let subscription =
        |keys: &str| format!("# comment\nsubscriptions:\n  - apiVersion: v1\n    kind: Pod\n    {keys}\n");
    let cases = [
        ("\n\nsubscriptons: []".to_owned(), ":3: unknown key `subscriptons`; did you mean `subscriptions`?"),
        ("limits:\n  memroy: 1Gi".to_owned(), ":2: unknown key `memroy`; did you mean `memory`?"),
        ("limits:\n  queue: 5\n  memory: lots".to_owned(), r#":3: "lots" is not a size"#),
        ("limits:\n  timeout: 10".to_owned(), r#":2: "10" is not a duration"#),
        ("limits:\n  queue: -1".to_owned(), r#":2: "-1" is not a whole number above 0"#),
        ("limits:\n  queue:\u{a0}5".to_owned(), ":2: this should be a map (line 2 has a no-break space"),
        ("config: {}\nconfig: {}".to_owned(), ":2: duplicate"),
        ("config: {}\n---\nconfig: {}".to_owned(), ":3: a settings file holds one plugin"),
        (
            "allow:\n  kubernetes:\n    - {apiVersion: v1, kind: Pod, verbs: [read]}".to_owned(),
            ":3: unknown value `read`",
        ),
        (subscription("labelselector: a"), ":5: unknown key `labelselector`; did you mean `labelSelector`?"),
        (
            subscription("labelSelector: app in web"),
            r#":5: bad label selector "app in web": `in` and `notin` take values in parentheses"#,
        ),
        (subscription("labelSelector: app=a b"), r#":5: bad label selector "app=a b": "a b" is not a label value"#),
        (subscription("labelSelector: {app: web}"), ":5: unknown key `app`"),
        (subscription("fieldSelector: phase"), r#":5: bad field selector "phase""#),
        (subscription("changes: [spec.replicas]"), r#":5: "spec.replicas" is not a JSON pointer"#),
        (subscription("events: [added]"), ":5: unknown value `added`; did you mean `add`?"),
        (subscription("resync: 10M"), r#":5: "10M" is not a duration"#),
        (subscription("namespaces: [../x]"), r#":5: "../x" is not a name"#),
        (subscription("namespaces: [Team]"), r#":3: "Team" is not a namespace"#),
        (subscription("keep: [/spec]\n    changes: [/status]"), ":3: `changes` names /status, which is not cached"),
        (subscription("keep: [/spec]\n    metadataOnly: true"), ":3: `keep` and `metadataOnly: true` contradict"),
        (subscription("\n  - {apiVersion: v1, kind: Pod}"), ":6: two subscriptions are called `pods`"),
        ("subscriptions:\n  - {name: other}".to_owned(), ":2: a subscription needs `apiVersion` and `kind`"),
        ("subscriptions:\n  - {apiVersion: ../v1, kind: Pod}".to_owned(), r#":2: "../v1" is not an apiVersion"#),
    ];
    let workspace = Workspace::with("event-log", "");
    let mut messages = Vec::new();
    for (index, (settings, message)) in cases.iter().enumerate() {
        workspace.save(&format!("plugins/case-{index}.yaml"), format!("{settings}\nmodule: event-log.wasm"));
        messages.push(format!("plugins/case-{index}.yaml{message}"));
    }
    workspace.run("inspect plugins").expect(2, &Vec::from_iter(messages.iter().map(String::as_str)));
}

#[test]
fn namespaces_on_a_cluster_scoped_kind_are_refused() {
    let workspace = Workspace::with("event-log", "subscriptions: [{apiVersion: v1, kind: Node, namespaces: [a]}]");
    workspace
        .run("inspect plugins")
        .expect(2, &["subscription `nodes` has `namespaces`, but a Node is in no namespace"]);
}

#[test]
fn a_module_that_broken_settings_name_does_not_run_alone() {
    let workspace = Workspace::with("event-log", "");
    workspace.save("plugins/log.yaml", "module: event-log.wasm\nsubscriptions: [");
    workspace.save("cluster.json", config_maps(&["a"]));
    let ended = workspace
        .run("run plugins --once --from cluster.json")
        .expect(2, &["plugin `log` did not load: plugins/log.yaml:"]);
    assert_eq!(ended.stdout, "");
}

#[test]
fn a_wrong_path_or_flag_is_a_usage_error() {
    let workspace = Workspace::default();
    workspace.save("notes.txt", "");
    workspace.save("plugins/lonely.yaml", "config: {}");
    workspace.run("run nowhere").expect(2, &["cannot read plugins from nowhere: No such file"]);
    workspace.run("inspect notes.txt").expect(2, &["it is not a folder, a .wasm file or a plugin's .yaml file"]);
    workspace.run("inspect plugins").expect(2, &["plugins holds no plugin", "plugins/lonely.yaml is ignored"]);
    workspace.run("inspect plugins/lonely.yaml").expect(2, &["plugins/lonely.wasm does not exist"]);
    workspace.save("plugins/lonely.yml", "config: {}");
    workspace.run("inspect plugins/lonely.yaml").expect(2, &["both plugins/lonely.yaml and plugins/lonely.yml exist"]);
    workspace.run("run plugins --from nowhere").expect(2, &["cannot read nowhere: No such file"]);
    workspace.run("run plugins -n a/b").expect(2, &[r#""a/b" is not a name"#]);
}

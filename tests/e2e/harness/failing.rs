//! Every sort of expectation can fail, and says where and why.

use kubehook_tests::Workspace;

use super::{assert_reads, errand, errands, one_test};

#[track_caller]
fn fails(steps: &[&str], parts: &[&str]) {
    let stdout = errands(&one_test(steps)).run("test").expect(1, &[]).stdout;
    assert_reads(&stdout, &[&["FAIL  it"], parts, &["0 passed, 1 failed"]].concat());
}

#[test]
fn output_can_fail() {
    let (reply, post) = ("reply: {body: {n: 1, other: 0}}", errand("post"));
    let place = "plugins/errands.test.yaml:6: the output is not as expected";
    fails(&[reply, &post, "expect: {output: [{n: 2}]}"], &[place, "- expected\n+ actual", ": 2\n+ - ", ": 1\n\n"]);
    fails(&[reply, &post, "expect: {output: []}"], &[place, "other"]);
    fails(&["expect: {output: [hello]}"], &[":4: the output is", "- - hello"]);
}

#[test]
fn logs_can_fail() {
    fails(
        &[&errand("copy"), "expect: {logs: [{level: warn, message: copied}]}"],
        &[":5: the logs are", "level: warn", "level: info"],
    );
    fails(&[&errand("copy"), "expect: {logs: []}"], &[":5: the logs are", "copied a"]);
}

#[test]
fn failures_can_fail() {
    fails(&[&errand("copy"), "expect: {failures: [no use]}"], &[":5: the failures are", "no use"]);
    fails(
        &[&errand("give-up"), "expect: {failures: [{permanent: false}]}"],
        &[":5: the failures are", "+ - permanent: true"],
    );
}

#[test]
fn objects_can_fail() {
    let secret =
        |rest: &str| format!("expect: {{objects: [{{apiVersion: v1, kind: Secret, metadata: {{name: a}}{rest}}}]}}");
    fails(&[&secret("")], &[":4: Secret/default/a does not exist"]);
    fails(&[&errand("copy"), &secret(", stringData: {k: w}")], &[":5: Secret/default/a is not", "-   k: w\n+   k: v"]);
    fails(&[&errand("copy"), &secret(", data: null")], &[":5: Secret/default/a is not", "- data: null"]);
}

#[test]
fn absent_can_fail() {
    fails(&[&errand("copy"), "expect: {absent: [Secret/a]}"], &[":5: Secret/default/a exists"]);
    fails(&["expect: {absent: [Secrit/a]}"], &[":4: the cluster has no kind Secrit; did you mean Secret?"]);
    fails(&["expect: {absent: [Node/default/a]}"], &[":4: a Node has no namespace; write Node/a"]);
}

#[test]
fn writes_can_fail() {
    fails(&[&errand("copy"), "expect: {writes: []}"], &[":5: the writes are", "Secret/default/a"]);
    let diff = "- object: Secret/default/a\n-   verb: create\n+   verb: apply\n+ - object: Event/default/a-*\n";
    fails(&[&errand("copy"), "expect: {writes: [create Secret/default/a]}"], &[diff]);
    let reversed = "expect: {writes: [create Event/default/a-*, apply Secret/default/a]}";
    fails(&[&errand("copy"), reversed], &[":5: the writes are"]);
}

#[test]
fn requests_can_fail() {
    fails(
        &[&errand("post"), "expect: {requests: [{body: {name: b}}]}"],
        &[":5: the requests are", "name: b", "name: a"],
    );
    fails(&[&errand("post"), "expect: {requests: []}"], &[":5: the requests are", "https://hooks.example.com/maps"]);
}

#[test]
fn responses_can_fail() {
    fails(&["post: {}", "expect: {responses: []}"], &[":4: a `post` needs `inbound` in the settings"]);
    let tests = one_test(&["post: {}", "expect: {responses: [{status: 200}]}"])
        + "env: {T: t}\nsettings: {inbound: {token: {env: T}}}";
    assert_reads(
        &errands(&tests).run("test").expect(1, &[]).stdout,
        &[":5: the responses are", "- - status: 200\n+ - status: 202"],
    );
}

#[test]
fn metrics_can_fail() {
    fails(
        &[&errand("copy"), "expect: {metrics: [{name: copies_total, value: 2}]}"],
        &[":5: the metrics are", "value: 2", "value: 1"],
    );
}

#[test]
fn findings_can_fail() {
    let workspace = Workspace::with("judge", "");
    let said = "apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {say: fail sour high}}";
    for (expected, diff) in [("[]", "rule: sour"), ("[sweet ConfigMap/default/a]", "-   rule: sweet\n+   rule: sour")] {
        workspace.save("plugins/judge.test.yaml", one_test(&[said, &format!("expect: {{findings: {expected}}}")]));
        assert_reads(
            &workspace.run("test").expect(1, &[]).stdout,
            &[":5: the findings are", diff, "reports fail sour"],
        );
    }
}

#[test]
fn files_can_fail() {
    fails(&["expect: {files: {/out/a: text}}"], &[":4: the file /out/a is not as expected", "- text\n+ null"]);
}

#[test]
fn an_expectation_sees_only_what_happened_since_the_last() {
    fails(&[&errand("copy"), "expect: {output: []}", "expect: {logs: [copied]}"], &[":6: the logs are"]);
}

#[test]
fn a_failure_shows_the_events_that_led_there() {
    let events = [
        "what happened:\n0:00:00.000  line 2: the host starts",
        "line 4: advance 1h\n1:00:00.000  line 5: apply\nadd ConfigMap/default/a\napply Secret/default/a",
        "logs info: copied a",
        "line 6: expect",
    ];
    fails(&["advance: 1h", &errand("copy"), "expect: {writes: []}"], &events);
}

#[test]
fn a_failure_that_the_test_does_not_expect_fails_it_wherever_it_comes() {
    let cause = "add of ConfigMap/default/a failed, which the test does not expect\n\nno use";
    fails(&[&errand("give-up"), "expect: {output: []}"], &[":4: ", cause]);
    fails(&["expect: {output: []}", &errand("give-up")], &[":5: ", cause]);
    fails(&["configure: {config: {huh: 1}}", "expect: {output: []}"], &[":4: load failed", "huh"]);
}

#[test]
fn a_step_that_cannot_be_done_or_a_stub_that_is_not_used_fails_the_test() {
    fails(&["delete: ConfigMap/a", "expect: {output: []}"], &[":4: cannot delete ConfigMap default/a"]);
    fails(&["reply: {status: 500}", "expect: {output: []}"], &[":4: no request got this reply"]);
    fails(&["failNextWrite: conflict", "expect: {output: []}"], &[":4: no write came that could fail"]);
}

#[test]
fn a_plugin_that_never_settles_fails_with_its_loop() {
    let resyncs = ["never settles: it had 1000 calls", "it repeats this:\nresync ConfigMap/default/a (requested)\n\n"];
    fails(&[&errand("again"), "expect: {output: []}"], &resyncs);
    let writes = [
        "never settles: its writes keep",
        "it repeats this:\nupdate ConfigMap/default/a\npatch ConfigMap/default/a\n\n",
    ];
    fails(&[&errand("churn"), "expect: {output: []}"], &writes);
}

#[test]
fn a_test_with_no_end_in_sight_fails_at_its_time_limit() {
    let workspace = errands(&one_test(&[&errand("hurry"), "advance: 1000d", "expect: {output: []}"]));
    assert_reads(&workspace.run("test --timeout 2s").expect(1, &[]).stdout, &["within its time limit of 2s"]);
}

#[test]
fn a_plugin_that_spins_or_sleeps_for_ever_fails_with_where_it_was() {
    for (plugin, place) in [("spins", "::on_change, called by "), ("sleeps", "add ConfigMap/default/bad")] {
        let workspace = Workspace::with(plugin, "limits: {timeout: 500ms}");
        let steps = ["apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: bad}}", "expect: {output: []}"];
        workspace.save(&format!("plugins/{plugin}.test.yaml"), one_test(&steps));
        assert_reads(
            &workspace.run("test").expect(1, &[]).stdout,
            &[":4: add of", "longer than its limit of 500ms", place],
        );
    }
}

#[test]
fn what_a_plugin_prints_cannot_act_on_the_terminal() {
    let steps = [r#"reply: {body: "\e[2Jgone"}"#, &errand("post"), "expect: {output: []}"];
    let stdout = errands(&one_test(&steps).replace("name: it", r#"name: "\e[1mit""#)).run("test").expect(1, &[]).stdout;
    assert!(stdout.contains("[2Jgone") && !stdout.contains('\u{1b}'), "{stdout}");
}

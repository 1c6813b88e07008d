//! `serviceAccount`.

use kubehook_tests::Cluster;

use super::Stage;

#[test]
fn writes_and_live_reads_have_only_the_rights_of_the_account_while_subscriptions_have_the_hosts() {
    let mut stage = Stage::real(
        "serviceAccount: $here/robot\nsubscriptions: [{apiVersion: v1, kind: ConfigMap, namespaces: [$here]}]\n\
         allow: {kubernetes: [{apiVersion: v1, kind: ConfigMap, verbs: [get, list, patch]}]}",
    );
    stage.put_map("name: a", "1");
    stage.start();
    let merge = "merge, v1 ConfigMap $here/a, {data: {value: '2'}}";
    stage.expect(&[
        (merge, "forbidden"),
        ("live, v1 ConfigMap $here/a", "forbidden"),
        ("live-list, v1, ConfigMap, {namespace: $here}", "forbidden"),
        ("cached, configmaps, $here/a", "ok"),
    ]);
    stage.logged(r#"User "system:serviceaccount:$here:robot" cannot patch"#);

    for command in [
        "role robot --verb patch,delete --resource configmaps",
        "rolebinding robot --role robot --serviceaccount $here:robot",
    ] {
        Cluster::shared().kubectl(&stage.fill(&format!("create -n $here {command}")), "");
    }
    stage.until(merge, |answer| answer["ok"]["data"]["value"] == "2");
    stage.expect(&[("delete, v1 ConfigMap $here/a", "forbidden")]);
    assert_eq!(stage.stored("a")["data"]["value"], "2");
}

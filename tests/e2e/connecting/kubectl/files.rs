//! Finding, reading and merging kubeconfig files.

use kubehook_cluster::yaml;
use serde_json::{Value, json};

use super::{ADMIN, Case, FAILS, base64, compare};

/// Puts a file before the usual one.
fn preceded_by(case: &mut Case, first: impl ToString) {
    case.save("first/config", first);
    case.set("KUBECONFIG", "first/config:etc/config");
}

/// Saves the usual file with one key replaced.
fn with_key(case: &Case, key: &str, value: Value) {
    let mut kubeconfig = case.kubeconfig();
    kubeconfig[key] = value;
    case.save("etc/config", kubeconfig);
}

/// Saves the usual file as YAML, after an edit.
fn as_yaml(case: &Case, edit: impl Fn(String) -> String) {
    case.save("etc/config", edit(yaml::to_text(&case.kubeconfig())));
}

fn shop_context(name: &str) -> Value {
    json!({"name": name, "context": {"cluster": "lab", "user": "me", "namespace": "shop"}})
}

#[test]
fn files_are_found_and_merged_as_kubectl_does() {
    compare(&[
        ("one file", ADMIN, &|_| {}),
        ("the home folder's", ADMIN, &|case| {
            case.save(".kube/config", case.kubeconfig());
            case.set("KUBECONFIG", "");
        }),
        ("a missing file and an empty entry in the list", ADMIN, &|case| case.set("KUBECONFIG", "gone::etc/config:")),
        ("a file that is listed twice", ADMIN, &|case| case.set("KUBECONFIG", "etc/config:etc/config")),
        ("a missing file in the flag", FAILS, &|case| case.flags = "--kubeconfig gone"),
        ("a list in the flag", FAILS, &|case| case.flags = "--kubeconfig etc/config:etc/config"),
        ("the flag before the variable", ADMIN, &|case| {
            preceded_by(case, "[");
            case.flags = "--kubeconfig etc/config";
        }),
        ("a folder in the list", FAILS, &|case| case.set("KUBECONFIG", "etc:etc/config")),
        ("a broken file in the list", FAILS, &|case| preceded_by(case, "users: [{name: a, user: {token: hunter2}")),
        ("an empty file in the list", ADMIN, &|case| preceded_by(case, "")),
        ("an emptied file", ADMIN, &|case| {
            preceded_by(
                case,
                json!({"current-context": "", "clusters": null, "users": null, "contexts": null, "preferences": {}}),
            )
        }),
        ("the first current-context", "admin in shop", &|case| {
            preceded_by(case, json!({"current-context": "shop", "contexts": [shop_context("shop")]}))
        }),
        ("the first context of a name", "admin in shop", &|case| {
            preceded_by(case, json!({"contexts": [shop_context("main")]}))
        }),
        ("the first user of a name, whole", FAILS, &|case| {
            preceded_by(case, json!({"users": [{"name": "me", "user": {"as": "bob"}}]}))
        }),
        ("a context in the flag", "admin in shop", &|case| {
            preceded_by(case, json!({"contexts": [shop_context("shop")]}));
            case.flags = "--context shop";
        }),
        ("an unknown context in the flag", FAILS, &|case| case.flags = "--context gone"),
        ("an unknown current-context", FAILS, &|case| with_key(case, "current-context", json!("gone"))),
        ("a path beside the file that names it", ADMIN, &|case| {
            preceded_by(case, json!({"users": [{"name": "me", "user": {"tokenFile": "../first/token"}}]}));
            case.save("first/token", case.lab.admin_token());
        }),
        ("a path beside the working folder", FAILS, &|case| {
            case.user = json!({"tokenFile": "token"});
            case.save("token", case.lab.admin_token());
        }),
    ]);
}

#[test]
fn a_file_is_read_as_kubectl_does() {
    compare(&[
        ("YAML with a mark and Windows line ends", ADMIN, &|case| {
            as_yaml(case, |text| format!("\u{feff}{}", text.replace('\n', "\r\n")))
        }),
        ("a second document", ADMIN, &|case| as_yaml(case, |text| text + "---\ncurrent-context: gone\n")),
        ("a key that comes twice", ADMIN, &|case| as_yaml(case, |text| format!("current-context: gone\n{text}"))),
        ("no apiVersion and no kind", ADMIN, &|case| {
            as_yaml(case, |text| text.replace("apiVersion: v1\n", "").replace("kind: Config\n", ""))
        }),
        ("another kind", FAILS, &|case| with_key(case, "kind", json!("Pod"))),
        ("an unknown key", ADMIN, &|case| case.user["colour"] = json!({"of": ["hunter2"]})),
        ("a value of the wrong type", FAILS, &|case| case.user["as-groups"] = json!("hunter2")),
        ("a name that comes twice", FAILS, &|case| {
            with_key(case, "contexts", json!([shop_context("main"), shop_context("main")]))
        }),
        ("an unused context that is incomplete", ADMIN, &|case| {
            preceded_by(
                case,
                json!({"contexts": [{"name": "a", "context": {}}, {"name": "b"}], "users": [{"name": "c", "user": {"exec": {"interactiveMode": "Sometimes"}}}]}),
            )
        }),
        ("an extension with no content", ADMIN, &|case| case.cluster["extensions"] = json!([{"name": "a"}])),
        ("empty strings", ADMIN, &|case| {
            case.context["namespace"] = json!("");
            case.cluster["proxy-url"] = json!("");
            case.cluster["certificate-authority"] = json!("");
            case.user["client-certificate-data"] = json!("");
            case.user["username"] = json!("");
            case.user["as"] = json!("");
        }),
        ("wrapped base64", ADMIN, &|case| {
            let encoded = base64(&case.lab.server_authority());
            case.cluster["certificate-authority-data"] = format!("{}\r\n{}\n", &encoded[..76], &encoded[76..]).into();
        }),
        ("data that is not base64", FAILS, &|case| case.cluster["certificate-authority-data"] = json!("hunter2!")),
        ("a user that does not exist", FAILS, &|case| case.context["user"] = json!("gone")),
    ]);
}

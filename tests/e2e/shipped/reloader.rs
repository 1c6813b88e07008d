use kubehook_tests::eventually;
use serde_json::Value;

use super::installation::{Installation, example};

const ROLLS: &str = "/spec/template/metadata/annotations/reloader.kubehook.io~1rolls";
const KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// `shop/web`, which uses the ConfigMap `settings` and the Secret `token`.
pub fn workload(kind: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: {kind},
          metadata: {{namespace: shop, name: web, annotations: {{reloader.kubehook.io/enabled: 'true'}}}},
          spec: {{selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: {{
            containers: [{{name: app, image: app, envFrom: [{{configMapRef: {{name: settings}}}}]}}],
            volumes: [{{name: token, secret: {{secretName: token}}}}]}}}}}}}}"
    )
}

fn path(kind: &str) -> String {
    format!("/apis/apps/v1/namespaces/shop/{}s/web", kind.to_lowercase())
}

#[test]
fn workloads_roll_for_changed_data_and_not_for_a_restart() {
    let site = Installation::new(&["shop"], &[("reloader", example("reloader"))]);
    let rolls = || KINDS.map(|kind| site.api.get(&path(kind)).pointer(ROLLS).cloned().unwrap_or_default());
    site.kubectl("-n shop create configmap settings --from-literal=mode=a");
    site.kubectl("-n shop create secret generic token --from-literal=token=a");
    site.apply(&KINDS.map(workload).join("\n---\n"));
    let host = site.run("");
    for kind in KINDS {
        eventually("it has a baseline", || {
            site.api.get(&path(kind))["metadata"]["annotations"].get("reloader.kubehook.io/baseline").cloned()
        });
    }
    assert_eq!(rolls(), [Value::Null, Value::Null, Value::Null]);

    site.kubectl(r#"-n shop patch configmap settings -p {"data":{"mode":"b"}}"#);
    KINDS.iter().for_each(|kind| drop(site.until(&path(kind), ROLLS, "1")));
    site.until_described("-n shop deployment web", "the data of ConfigMap/settings changed");
    host.stop();

    site.kubectl("-n shop label configmap,secret --all touched=yes");
    site.run("--once").wait().expect(0, &[]);
    assert_eq!(rolls(), ["1"; 3]);

    site.kubectl(r#"-n shop patch secret token -p {"stringData":{"token":"b"}}"#);
    site.run("--once").wait().expect(0, &["the data of Secret/token changed"]);
    assert_eq!(rolls(), ["2"; 3]);
}

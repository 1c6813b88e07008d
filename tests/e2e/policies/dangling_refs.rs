use kubehook_tests::Workspace;
use serde_json::json;

use crate::namespace;

const MISSING: &str = "ConfigMap `settings`, named by container `app`, does not exist";

/// The plugin has no periodic resync, and gets no event for a ConfigMap: only the noted lookup can bring the call.
#[test]
fn creating_a_missing_config_map_clears_its_finding() {
    let namespace = namespace("dangling");
    let container = json!({"name": "app", "image": "app", "envFrom": [{"configMapRef": {"name": "settings"}}]});
    namespace.apply(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}},
        },
    }));
    let about_web = format!("object=Deployment/{namespace}/web");
    let found = format!("{about_web}: finding: fail missing-configmap (medium): {MISSING}");
    let workspace = Workspace::with("dangling-refs", "");
    let host = workspace.start_in(&namespace);
    host.logged(&found);

    namespace.put("settings", 1);
    host.logged(&format!("{about_web}: finding cleared: missing-configmap: {MISSING}"));

    namespace.delete("settings");
    host.logged_times(&found, 2);
    host.stop();
}

//! What the policies do when RBAC does not let them list a kind.

use std::path::PathBuf;

use kubehook_tests::{Cluster, Ended, Namespace, Workspace, eventually};
use serde_json::json;

use crate::namespace;

const WORKLOADS: &str = "pods,deployments.apps,statefulsets.apps,daemonsets.apps,replicasets.apps,jobs.batch,\
    cronjobs.batch,replicationcontrollers,podtemplates";

/// A service account that may watch the built-in workloads, and `more`, in one namespace.
struct Account {
    namespace: Namespace,
    kubeconfig: PathBuf,
}

impl Account {
    fn new(namespace: Namespace, more: &str) -> Self {
        let cluster = Cluster::shared();
        let kubectl = |arguments: &str| cluster.kubectl(&format!("{arguments} -n {namespace}"), "");
        kubectl("create serviceaccount policy");
        kubectl(&format!("create role workloads --verb list,watch --resource {WORKLOADS}{more}"));
        kubectl(&format!("create rolebinding workloads --role workloads --serviceaccount {namespace}:policy"));
        let account = Self { kubeconfig: cluster.kubeconfig_of(&namespace.name, "policy"), namespace };
        account.wait_until_it_may_list("pods");
        account
    }

    /// Applies the roles that `kubehook rbac` prints, which include `resource`.
    fn allow_all(&self, workspace: &Workspace, resource: &str) {
        let namespace = &self.namespace;
        let rbac = format!("rbac plugins -n {namespace} --name {namespace} --service-account {namespace}/policy");
        Cluster::shared().kubectl("apply -f -", workspace.run(&rbac).expect(0, &[]).stdout);
        self.wait_until_it_may_list(resource);
    }

    fn wait_until_it_may_list(&self, resource: &str) {
        let namespace = &self.namespace;
        let question =
            format!("auth can-i list {resource} -n {namespace} --as system:serviceaccount:{namespace}:policy");
        let is_allowed = || Cluster::shared().kubectl_command(&question).output().unwrap().status.success();
        eventually("the role takes effect", || is_allowed().then_some(()));
    }

    fn check(&self, workspace: &Workspace, flags: &str) -> Ended {
        workspace.start_on(&self.kubeconfig, &format!("check plugins -n {} {flags}", self.namespace)).wait()
    }
}

#[test]
fn pod_security_follows_the_namespaces_label_once_it_may_list_namespaces() {
    let account = Account::new(namespace("labelled"), "");
    let namespace = &account.namespace;
    let spec = json!({"containers": [{"name": "app", "image": "app"}]});
    namespace.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}));
    let label = format!("label namespace {namespace} pod-security.kubernetes.io/enforce=restricted");
    Cluster::shared().kubectl(&label, "");

    let workspace = Workspace::with("pod-security", "");
    account.check(&workspace, "").expect(0, &["goes on without its optional subscription `namespaces`"]);
    let host = workspace.start_on(&account.kubeconfig, &format!("run plugins -n {namespace}"));
    host.logged("goes on without its optional subscription `namespaces`");

    account.allow_all(&workspace, "namespaces");
    assert!(account.check(&workspace, "").expect(1, &[]).stdout.contains("run-as-non-root"));
    host.logged("finding: fail run-as-non-root");
    host.stop();
}

#[test]
fn a_lookup_in_an_unsynced_cache_is_repeated_even_if_the_first_list_lacks_its_object() {
    let account = Account::new(namespace("unsynced"), ",configmaps");
    let namespace = &account.namespace;
    // No object can have the second name.
    let wanted = [("a", "web"), ("b", "not/a-name")];
    for (name, service) in wanted {
        let data = json!({"getIfSynced": service});
        namespace.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}));
    }
    let services = "{apiVersion: v1, kind: Service, events: [], optional: true}";
    let workspace =
        Workspace::with("judge", &format!("subscriptions: [{{apiVersion: v1, kind: ConfigMap}}, {services}]"));
    let host = workspace.start_on(&account.kubeconfig, &format!("run plugins -n {namespace}"));
    for (_, service) in wanted {
        host.logged(&format!("{service} is unread"));
    }

    account.allow_all(&workspace, "services");
    for (_, service) in wanted {
        host.logged(&format!("no Service for {service}"));
    }
    host.stop();
}

#[test]
fn an_added_kind_that_cannot_be_watched_fails_the_check() {
    let kind = "apiVersion: added.example.com/v1, kind: Widget";
    let settings =
        format!("config: {{extraKinds: [{{{kind}}}]}}\nallow: {{kubernetes: [{{{kind}, verbs: [list, watch]}}]}}");
    let workspace = Workspace::with("pod-security", &settings);
    let account = Account::new(namespace("added"), "");
    account.check(&workspace, "").expect(2, &["`config.extraKinds` cannot watch Widget"]);

    Cluster::shared().api().install_widgets("added.example.com");
    let spec = json!({"template": {"spec": {"hostPID": true, "containers": [{"name": "app", "image": "app"}]}}});
    let widget =
        json!({"apiVersion": "added.example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec});
    account.namespace.apply(&widget);
    account.check(&workspace, "--timeout 2s").expect(2, &["`extraKinds:Widget.added.example.com` cannot sync"]);

    account.allow_all(&workspace, "widgets.added.example.com");
    assert!(account.check(&workspace, "").expect(1, &[]).stdout.contains("hostPID is true"));
}

#[test]
fn granted_secrets_that_cannot_be_watched_fail_the_check() {
    let account = Account::new(namespace("secrets"), ",services,configmaps,ingresses.networking.k8s.io");
    let spec = json!({"imagePullSecrets": [{"name": "pull"}], "containers": [{"name": "app", "image": "app"}]});
    account.namespace.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec}));
    account.check(&Workspace::with("dangling-refs", ""), "").expect(0, &[]);

    let grant = "allow: {kubernetes: [{apiVersion: v1, kind: Secret, verbs: [list, watch]}]}";
    let workspace = Workspace::with("dangling-refs", grant);
    account.check(&workspace, "--timeout 2s").expect(2, &["`granted-secrets` cannot sync"]);

    account.allow_all(&workspace, "secrets");
    assert!(account.check(&workspace, "").expect(1, &[]).stdout.contains("Secret `pull`"));
}

//! A blocking client for tests to change the cluster with.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::eventually;

static THREADS: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A connection to a test's cluster.
#[derive(Clone)]
pub struct Api(kube::Client);

impl Api {
    /// `None` until the server has written its certificate.
    pub(crate) fn connect(kubeconfig: &Path) -> Option<Self> {
        THREADS.block_on(async {
            let kubeconfig = Kubeconfig::read_from(kubeconfig).ok()?;
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.ok()?;
            (config.proxy_url, config.default_retry) = (None, false);
            kube::Client::try_from(config).ok().map(Self)
        })
    }

    /// Makes a request. `PATCH` is a merge patch, and `APPLY` a server-side apply.
    pub fn try_send(&self, method: &str, path: &str, body: &Value) -> Result<Value, kube::Error> {
        let (method, content_type, query) = match method {
            "APPLY" => ("PATCH", "application/apply-patch+yaml", "?fieldManager=test&force=true"),
            "PATCH" => ("PATCH", "application/merge-patch+json", ""),
            other => (other, "application/json", ""),
        };
        let request =
            http::Request::builder().method(method).uri(format!("{path}{query}")).header("content-type", content_type);
        let request = request.body(if body.is_null() { Vec::new() } else { body.to_string().into_bytes() }).unwrap();
        THREADS
            .block_on(self.0.request_text(request))
            .map(|text| serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    /// Posts an object. Returns the answer, which is a Status after a refusal, and the texts of its warnings.
    pub fn post_with_warnings(&self, path: &str, object: &Value) -> (Value, Vec<String>) {
        let request = http::Request::post(path).header("content-type", "application/json");
        let request = request.body(object.to_string().into_bytes().into()).unwrap();
        let (head, body) = THREADS.block_on(self.0.send(request)).unwrap().into_parts();
        let text = |header: &http::HeaderValue| serde_json::from_slice(&header.as_bytes()["299 - ".len()..]).unwrap();
        let warnings = head.headers.get_all("warning").iter().map(text).collect();
        (serde_json::from_slice(&THREADS.block_on(body.collect_bytes()).unwrap()).unwrap(), warnings)
    }

    /// Makes a request that must succeed.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Value {
        self.try_send(method, path, body).unwrap()
    }

    /// Reads an object or a list.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, &Value::Null)
    }

    /// Creates a namespace whose name starts with `prefix`, and that no other test has.
    pub fn namespace(&self, prefix: &str) -> Namespace {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        self.send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        Namespace { api: self.clone(), name }
    }

    /// Installs the namespaced kind `Widget` in `GROUP/v1`, and waits until it is served.
    pub fn install_widgets(&self, group: &str) {
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        self.install_crd(&format!("{group}/v1"), "Widget", "Namespaced", &anything);
    }

    /// Installs a CRD for a kind in `GROUP/VERSION`, and waits until the kind is served and discovery lists it.
    pub fn install_crd(&self, api_version: &str, kind: &str, scope: &str, schema: &Value) {
        let (group, version) = api_version.split_once('/').unwrap();
        let plural = format!("{}s", kind.to_lowercase());
        let definition = json!({"metadata": {"name": format!("{plural}.{group}")}, "spec": {
            "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        }});
        self.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
        eventually("the new kind is served", || {
            self.try_send("GET", &format!("/apis/{api_version}/{plural}"), &Value::Null).ok()?;
            let list = self.try_send("GET", &format!("/apis/{api_version}"), &Value::Null).ok()?;
            list["resources"].as_array()?.iter().any(|resource| resource["kind"] == kind).then_some(())
        });
    }
}

/// A ConfigMap with one key, `value`.
pub fn config_map(name: &str, value: impl fmt::Display) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value.to_string()}})
}

/// One test's namespace. It displays as its name.
#[derive(Clone)]
pub struct Namespace {
    api: Api,
    /// Its name.
    pub name: String,
}

impl Namespace {
    /// The URL path of the objects of a kind here.
    pub fn path(&self, api_version: &str, kind: &str) -> String {
        let root = if api_version.contains('/') { "apis" } else { "api" };
        format!("/{root}/{api_version}/namespaces/{self}/{}s", kind.to_lowercase())
    }

    /// Creates or changes an object, and returns it as stored.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap();
        self.api.send(
            "APPLY",
            &format!("{}/{}", self.path(text("/apiVersion"), text("/kind")), text("/metadata/name")),
            object,
        )
    }

    /// Applies a [`config_map`].
    #[track_caller]
    pub fn put(&self, name: &str, value: impl fmt::Display) -> Value {
        self.apply(&config_map(name, value))
    }

    /// Applies a [`config_map`] with this `metadata.labels` or `metadata.annotations`.
    #[track_caller]
    pub fn put_with(&self, name: &str, value: impl fmt::Display, field: &str, entries: Value) -> Value {
        let mut object = config_map(name, value);
        object["metadata"][field] = entries;
        self.apply(&object)
    }

    /// Deletes a ConfigMap.
    #[track_caller]
    pub fn delete(&self, name: &str) {
        self.api.send("DELETE", &format!("{}/{name}", self.path("v1", "ConfigMap")), &Value::Null);
    }
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

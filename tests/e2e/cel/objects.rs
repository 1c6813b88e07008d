//! Random objects that an API server finds valid.

use fastrand::Rng;
use serde_json::{Value, json};

pub const WIDGET_GROUP: &str = "cel.example.com";
const NAMESPACES: [&str; 3] = ["production", "testing", "bare"];
const TYPOS: &str = "0123456789aefimzAEGKZ.:-+/%_ ?#@[]é";

pub struct Resource {
    api_version: &'static str,
    kind: &'static str,
    is_namespaced: bool,
}

const RESOURCES: [Resource; 9] = [
    Resource { api_version: "v1", kind: "ConfigMap", is_namespaced: true },
    Resource { api_version: "v1", kind: "Namespace", is_namespaced: false },
    Resource { api_version: "v1", kind: "Pod", is_namespaced: true },
    Resource { api_version: "v1", kind: "Service", is_namespaced: true },
    Resource { api_version: "apps/v1", kind: "Deployment", is_namespaced: true },
    Resource { api_version: "autoscaling/v2", kind: "HorizontalPodAutoscaler", is_namespaced: true },
    Resource { api_version: "rbac.authorization.k8s.io/v1", kind: "Role", is_namespaced: true },
    Resource { api_version: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", is_namespaced: false },
    Resource { api_version: "cel.example.com/v1", kind: "Widget", is_namespaced: true },
];

pub fn resource(kind: &str) -> &'static Resource {
    RESOURCES.iter().find(|resource| resource.kind == kind).unwrap()
}

impl Resource {
    fn plural(&self) -> String {
        self.kind.to_lowercase() + "s"
    }

    pub fn rule(&self) -> Value {
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", self.api_version));
        json!({"apiGroups": [group], "apiVersions": [version], "operations": ["CREATE"], "resources": [self.plural()]})
    }

    /// Where `object` is created.
    pub fn path(&self, object: &Value) -> String {
        let root = if self.api_version == "v1" { "api" } else { "apis" };
        let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("namespaces/{name}/"));
        format!("/{root}/{}/{}{}", self.api_version, namespace.unwrap_or_default(), self.plural())
    }
}

/// The Namespaces and the parameters.
pub fn surroundings() -> Vec<Value> {
    let namespace = |name: &str| {
        let labels = if name == "bare" { json!({}) } else { json!({"stage": name}) };
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    };
    let params = [
        ("production", "limits", "limits", json!({"maxReplicas": "3"})),
        ("production", "strict-limits", "limits", json!({"maxReplicas": "1"})),
        ("production", "colours", "other", json!({"colour": "blue"})),
        ("testing", "limits", "other", json!({"maxReplicas": "many"})),
    ];
    let config_map = |(namespace, name, role, data): (&str, &str, &str, Value)| {
        let metadata = json!({"namespace": namespace, "name": name, "labels": {"role": role}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    };
    NAMESPACES.map(namespace).into_iter().chain(params.map(config_map)).collect()
}

/// A field that is not chosen is null, as it can be in a manifest.
pub struct Generator(Rng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    /// `body` with a kind and metadata. Its label `case` has only that policy match it.
    pub fn object(&mut self, resource: &Resource, case: &str, index: usize, mut body: Value) -> Value {
        let mut labels = json!({"case": case});
        for (key, values) in [("team", ["shop", "payments"]), ("tier", ["web", "db"])] {
            if let Some(value) = values.get(self.0.usize(..3)) {
                labels[key] = json!(value);
            }
        }
        let namespace = resource.is_namespaced.then(|| NAMESPACES[index % NAMESPACES.len()]);
        body["apiVersion"] = resource.api_version.into();
        body["kind"] = resource.kind.into();
        body["metadata"] = json!({"namespace": namespace, "name": format!("{case}-{index}"), "labels": labels});
        body
    }

    pub fn body(&mut self, resource: &Resource) -> Value {
        match resource.kind {
            "Pod" => json!({"spec": self.pod_spec()}),
            "Deployment" => json!({"spec": {
                "replicas": self.pick(json!([null, 0, 2, 3, 5])),
                "strategy": self.pick(json!([null, {"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 2}}])),
                "selector": {"matchLabels": {"app": "web"}},
                "template": {"metadata": {"labels": {"app": "web"}}, "spec": self.pod_spec()},
            }}),
            "Service" => json!({"spec": {
                "type": self.pick(json!([null, "NodePort", "LoadBalancer"])),
                "externalIPs": self.pick(json!([null, ["10.1.2.3"], ["10.0.0.1", "192.0.2.1"], ["2001:db8::1"]])),
                "ports": self.pick(json!([
                    [{"port": 80}],
                    [{"port": 80, "targetPort": "http"}],
                    [{"name": "tls", "port": 443}, {"name": "web", "port": 80, "targetPort": 8080}],
                ])),
            }}),
            "HorizontalPodAutoscaler" => {
                let target = json!({"type": "Utilization", "averageUtilization": self.pick(json!([50, 90]))});
                json!({"spec": {
                    "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
                    "maxReplicas": 5,
                    "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
                }})
            }
            "Role" | "ClusterRole" => json!({"rules": Value::from_iter((0..self.0.usize(1..3)).map(|_| json!({
                "apiGroups": [""],
                "resources": self.pick(json!([["pods"], ["configmaps", "secrets"]])),
                "verbs": self.pick(json!([["get"], ["get", "list"], ["*"]])),
            })))}),
            _ => json!({}),
        }
    }

    /// One of `texts`, with a character added, removed or replaced.
    pub fn with_typo(&mut self, texts: &[String]) -> Option<String> {
        let mut characters = Vec::from_iter(self.0.choice(texts)?.chars());
        let start = self.0.usize(..=characters.len());
        let end = characters.len().min(start + self.0.usize(..2));
        let added = self.0.choice(Vec::from_iter(TYPOS.chars())).filter(|_| start == end || self.0.bool());
        characters.splice(start..end, added);
        Some(characters.into_iter().collect())
    }

    fn pick(&mut self, choices: Value) -> Value {
        self.0.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    fn pod_spec(&mut self) -> Value {
        let mut spec = json!({
            "hostNetwork": self.pick(json!([null, null, false, true])),
            "hostPID": self.pick(json!([null, null, true])),
            "securityContext": self.pick(json!([null, {"runAsNonRoot": true}])),
            "volumes": self.pick(json!([null, [{"name": "cache", "emptyDir": {}}], [{"name": "logs", "hostPath": {"path": "/var/log"}}]])),
            "containers": Value::from_iter((0..self.0.usize(1..3)).map(|index| self.container(index))),
        });
        if self.0.bool() {
            spec["initContainers"] = json!([self.container(2)]);
        }
        spec
    }

    fn container(&mut self, index: usize) -> Value {
        let port = self.0.choice([80, 8080]).unwrap() + index;
        json!({
            "name": format!("container-{index}"),
            "image": self.pick(json!([
                "nginx",
                "nginx:latest",
                "registry.example.com/app:1.4",
                "registry.example.com/app:v2.0.1",
                "registry.example.com/proxy@sha256:0123456789abcdef",
            ])),
            "ports": self.pick(json!([null, [{"containerPort": port}], [{"containerPort": port, "protocol": "UDP"}]])),
            "env": self.pick(json!([null, [{"name": "MODE", "value": "fast"}], [{"name": "DB_PASSWORD", "value": "example"}]])),
            "resources": self.pick(json!([
                null,
                {"requests": {"cpu": "700m"}},
                {"limits": {"cpu": 0.5, "memory": "1024Mi"}},
                {"requests": {"cpu": 2, "memory": "1G"}, "limits": {"memory": "2.5Gi"}},
            ])),
            "securityContext": self.pick(json!([
                null,
                {"runAsNonRoot": true, "runAsUser": 1000, "capabilities": {"drop": ["ALL"], "add": ["CHOWN"]}},
                {"runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}},
                {"runAsNonRoot": false, "runAsUser": 0, "capabilities": {"add": ["SYS_ADMIN"]}},
            ])),
        })
    }
}

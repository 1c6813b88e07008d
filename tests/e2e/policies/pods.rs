//! Random Pods that an API server finds valid. Each starts out restricted, and strays in a few places.

use std::cell::RefCell;

use fastrand::Rng;
use serde_json::{Value, json};

const CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID \
    SETPCAP SETUID SYS_CHROOT NET_RAW NET_ADMIN SYS_ADMIN SYS_PTRACE ALL CAP_CHOWN chown";
const SYSCTLS: &str = "kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports \
    net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl \
    net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time net.ipv4.tcp_rmem net.ipv4.tcp_syncookies \
    net.ipv4.tcp_wmem net.ipv4.tcp_slow_start_after_idle net.ipv4.tcp_notsent_lowat net.core.somaxconn kernel.sem \
    net/ipv4/tcp_syncookies";
const SELINUX_TYPES: &str = "container_t container_init_t container_kvm_t container_engine_t spc_t container_device_t";

/// The same Pods for the same seed, named `pod-0` and so on.
pub fn generate(seed: u64, count: usize) -> Vec<Value> {
    let mut rng = Rng::with_seed(seed);
    let pod = |index| {
        let dice = Dice { odds: [4, 8, 16, 40][rng.usize(..4)], rng: RefCell::new(rng.fork()) };
        let spec = if dice.one_in(10) { dice.windows_spec() } else { dice.linux_spec() };
        let metadata = json!({"name": format!("pod-{index}"), "annotations": dice.annotations(&spec)});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    };
    (0..count).map(pod).collect()
}

/// A field that is not chosen is null, as it can be in a manifest.
struct Dice {
    rng: RefCell<Rng>,
    /// One field in this many strays.
    odds: usize,
}

impl Dice {
    fn one_in(&self, odds: usize) -> bool {
        self.rng.borrow_mut().usize(..odds) == 0
    }

    fn pick(&self, choices: Value) -> Value {
        self.rng.borrow_mut().choice(choices.as_array().unwrap()).unwrap().clone()
    }

    fn word(&self, words: &str) -> Value {
        self.pick(words.split_whitespace().collect())
    }

    fn stray(&self, usual: Value, choices: Value) -> Value {
        if self.one_in(self.odds) { self.pick(choices) } else { usual }
    }

    fn rarely(&self, choices: Value) -> Value {
        self.stray(Value::Null, choices)
    }

    fn linux_spec(&self) -> Value {
        let sets_all = self.one_in(2);
        let mut spec = self.spec(|| self.container_context(!sets_all));
        spec["os"] = self.rarely(json!([{"name": "linux"}]));
        spec["securityContext"] = self.shared_context(sets_all);
        if self.one_in(4) {
            // A user namespace is needed for an unmasked /proc, and rules out the host's namespaces.
            spec["hostUsers"] = false.into();
            for container in containers(&mut spec) {
                container["securityContext"]["procMount"] = self.rarely(json!(["Unmasked", "Unmasked", "Default"]));
            }
        } else {
            for field in ["hostNetwork", "hostPID", "hostIPC"] {
                spec[field] = self.rarely(json!([true, true, false]));
            }
        }
        if spec["hostNetwork"] != true && spec["hostIPC"] != true && self.one_in(3) {
            spec["securityContext"]["sysctls"] = json!([{"name": self.word(SYSCTLS), "value": "1"}]);
        }
        spec
    }

    fn windows_spec(&self) -> Value {
        // Either every container is a host process or none is, and the Pod or the containers can say so.
        let is_host_process = self.one_in(2);
        let options = json!({"hostProcess": is_host_process});
        let (of_pod, of_container) = if self.one_in(2) { (options, Value::Null) } else { (Value::Null, options) };
        let mut spec =
            self.spec(|| json!({"windowsOptions": of_container, "runAsNonRoot": self.rarely(json!([true, false]))}));
        spec["os"] = self.stray(json!({"name": "windows"}), json!([null]));
        spec["hostNetwork"] = is_host_process.into();
        spec["securityContext"] =
            json!({"windowsOptions": of_pod, "runAsNonRoot": self.stray(true.into(), json!([null]))});
        spec
    }

    fn spec(&self, context: impl Fn() -> Value) -> Value {
        let bare = |name: &str| json!({"name": name, "image": "app", "securityContext": context()});
        let serving = |name: &str, port: u16| {
            let mut container = bare(name);
            let host_port = self.rarely(json!([port, port, 0]));
            container["ports"] = self.pick(json!([null, [{"containerPort": port, "hostPort": host_port}]]));
            container[self.word("livenessProbe readinessProbe startupProbe").as_str().unwrap()] = self.handler();
            container["lifecycle"][self.word("postStart preStop").as_str().unwrap()] = self.handler();
            container
        };
        let mut sidecar = serving("sidecar", 82);
        sidecar["restartPolicy"] = "Always".into();
        json!({
            "initContainers": self.pick(json!([null, null, [bare("setup")], [sidecar]])),
            "containers": self.pick(json!([[serving("app", 80)], [serving("app", 80), serving("proxy", 81)]])),
            "ephemeralContainers": self.pick(json!([null, null, null, [bare("debug")]])),
            "volumes": self.pick(json!([null, [self.volume("a")], [self.volume("a"), self.volume("b")]])),
        })
    }

    /// What both a Pod and a container can set.
    fn shared_context(&self, sets_all: bool) -> Value {
        let if_all = |value: Value| if sets_all { value } else { Value::Null };
        let profiles = json!([null, {"type": "Unconfined"}, {"type": "RuntimeDefault"}, {"type": "Localhost", "localhostProfile": "a"}]);
        let selinux = json!([
            {"type": self.word(SELINUX_TYPES)}, {"type": self.word(SELINUX_TYPES)},
            {"user": "system_u"}, {"role": "system_r"}, {"type": "", "level": "s0:c1"},
        ]);
        json!({
            "runAsNonRoot": self.stray(if_all(true.into()), json!([null, true, false])),
            "runAsUser": self.rarely(json!([0, 1000])),
            "runAsGroup": self.rarely(json!([0])),
            "seccompProfile": self.stray(if_all(json!({"type": "RuntimeDefault"})), profiles.clone()),
            "appArmorProfile": self.rarely(profiles),
            "seLinuxOptions": self.rarely(selinux),
        })
    }

    fn container_context(&self, sets_all: bool) -> Value {
        if self.one_in(self.odds * 2) {
            return Value::Null;
        }
        let mut context = self.shared_context(sets_all);
        context["privileged"] = self.rarely(json!([true, false]));
        // A privileged container cannot refuse escalation.
        let escalation = if context["privileged"] == true { Value::Null } else { false.into() };
        context["allowPrivilegeEscalation"] = self.stray(escalation, json!([null, true]));
        context["capabilities"] = json!({
            "drop": self.stray(json!(["ALL"]), json!([null, ["all"], ["NET_RAW"], ["NET_RAW", "ALL"]])),
            "add": if self.one_in(4) { json!(["NET_BIND_SERVICE", self.word(CAPABILITIES)]) } else { Value::Null },
        });
        context
    }

    fn handler(&self) -> Value {
        let address = json!({"port": 80, "host": self.rarely(json!(["example.com", "127.0.0.1", ""]))});
        self.pick(json!([null, {"exec": {"command": ["true"]}}, {"httpGet": address}, {"tcpSocket": address}]))
    }

    fn volume(&self, name: &str) -> Value {
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let usual = self.pick(json!([
            {}, {"emptyDir": {}}, {"emptyDir": null}, {"configMap": {"name": "a"}}, {"secret": {"secretName": "a"}},
            {"downwardAPI": {}}, {"projected": {"sources": []}}, {"csi": {"driver": "example.com"}},
            {"persistentVolumeClaim": {"claimName": "a"}}, {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
            {"image": {"reference": "app"}},
        ]));
        let other = self.pick(json!([
            {"nfs": {"server": "example.com", "path": "/"}}, {"gitRepo": {"repository": "a"}},
            {"flexVolume": {"driver": "a"}}, {"fc": {"wwids": ["a"]}}, {"cephfs": {"monitors": ["a"]}},
            {"awsElasticBlockStore": {"volumeID": "a"}}, {"azureFile": {"secretName": "a", "shareName": "a"}},
        ]));
        let mut volume = self.stray(usual, json!([{"hostPath": {"path": "/"}}, other]));
        volume["name"] = name.into();
        volume
    }

    /// The old ways to name a profile.
    /// The one for AppArmor must not contradict a field, and that for seccomp counts only before v1.19.
    fn annotations(&self, spec: &Value) -> Value {
        let contexts = [&spec["securityContext"], &spec["containers"][0]["securityContext"]];
        let is_unset = |field: &str| contexts.iter().all(|context| context[field].is_null());
        let mut annotations = json!({"note": "unconfined"});
        if spec["os"]["name"] != "windows" && is_unset("appArmorProfile") && self.one_in(self.odds) {
            annotations["container.apparmor.security.beta.kubernetes.io/app"] =
                self.pick(json!(["unconfined", "runtime/default", "localhost/a", ""]));
        }
        if contexts[0]["seccompProfile"].is_null() && self.one_in(self.odds) {
            annotations["seccomp.security.alpha.kubernetes.io/pod"] = self.word("unconfined runtime/default");
        }
        annotations
    }
}

fn containers(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    let lists = spec.as_object_mut().unwrap().iter_mut().filter(|(key, _)| key.to_lowercase().ends_with("containers"));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
}

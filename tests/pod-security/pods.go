package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	capabilities = `AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP
		SETUID SYS_CHROOT NET_RAW SYS_ADMIN ALL chown`
	sysctls = `kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.ip_local_reserved_ports
		net.ipv4.ip_unprivileged_port_start net.ipv4.ping_group_range net.ipv4.tcp_fin_timeout
		net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes net.ipv4.tcp_keepalive_time net.ipv4.tcp_rmem
		net.ipv4.tcp_syncookies net.ipv4.tcp_wmem net.ipv4.tcp_slow_start_after_idle net.ipv4.tcp_notsent_lowat
		net.core.somaxconn kernel.sem net/ipv4/tcp_syncookies`
	selinuxTypes   = `container_t container_init_t container_kvm_t container_engine_t spc_t`
	allowedVolumes = `configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret`
	otherVolumes   = `hostPath hostPath nfs gitRepo iscsi flexVolume`
)

// testPod is one Pod as Kubernetes' checks read it, and as the plugin does.
type testPod struct {
	corev1.Pod
	manifest []byte
}

type object = map[string]any

// generator makes one Pod, which starts out restricted and deviates in a few fields. A field that is not chosen is null.
//
// The Pod need not be valid. It has the defaults that an API server sets before admission, since the checks set none.
type generator struct {
	*rand.Rand
	// One field in this many deviates.
	odds int
	// Whether to set the cgroup fields, which are new in Kubernetes 1.38.
	hasCgroupFields bool
}

// generate returns the same Pods for the same seed.
func generate(seed uint64, count int, hasCgroupFields bool) ([]testPod, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	pods := make([]testPod, count)
	for index := range pods {
		g := generator{Rand: random, odds: 4 << random.IntN(4), hasCgroupFields: hasCgroupFields}
		manifest, err := json.Marshal(g.pod(fmt.Sprint("pod-", index)))
		if err != nil {
			return nil, err
		}
		pods[index].manifest = manifest
		decoder := json.NewDecoder(bytes.NewReader(manifest))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&pods[index].Pod); err != nil {
			return nil, fmt.Errorf("%w in\n%s", err, manifest)
		}
	}
	return pods, nil
}

func (g generator) pick(choices ...any) any {
	return choices[g.IntN(len(choices))]
}

func (g generator) word(words string) string {
	choices := strings.Fields(words)
	return choices[g.IntN(len(choices))]
}

func (g generator) usually(usual any, others ...any) any {
	if g.IntN(g.odds) == 0 {
		return g.pick(others...)
	}
	return usual
}

func (g generator) rarely(choices ...any) any {
	return g.usually(nil, choices...)
}

func (g generator) pod(name string) object {
	isInherited := g.IntN(2) == 0
	hostNetwork := g.rarely(true, false)
	container := func(name string) object { return g.container(name, !isInherited, hostNetwork == true) }
	context := g.sharedContext(isInherited)
	context["sysctls"] = g.pick(nil, []any{object{"name": g.word(sysctls), "value": "1"}})
	spec := object{
		"os":                  g.pick(nil, nil, nil, object{"name": "linux"}, object{"name": "windows"}),
		"hostUsers":           g.pick(nil, nil, true, false),
		"hostNetwork":         hostNetwork,
		"hostPID":             g.rarely(true, false),
		"hostIPC":             g.rarely(true, false),
		"securityContext":     g.usually(context, context, nil),
		"initContainers":      g.pick(nil, nil, []any{container("setup")}),
		"containers":          g.pick([]any{container("app")}, []any{container("app"), container("proxy")}),
		"ephemeralContainers": g.pick(nil, nil, []any{container("debug")}),
		"volumes":             g.pick(nil, []any{g.volume("a")}, []any{g.volume("a"), g.volume("b")}),
	}
	metadata := object{"name": name, "annotations": g.annotations()}
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
}

func (g generator) container(name string, setsRequired, hasHostNetwork bool) object {
	context := g.sharedContext(setsRequired)
	context["privileged"] = g.rarely(true, false)
	context["allowPrivilegeEscalation"] = g.usually(false, nil, true)
	context["procMount"] = g.rarely("Unmasked", "Default", "")
	context["capabilities"] = object{
		"drop": g.usually([]any{"ALL"}, nil, []any{"all"}, []any{"NET_RAW", "ALL"}),
		"add":  g.rarely([]any{"NET_BIND_SERVICE"}, []any{g.word(capabilities)}),
	}
	port := object{"containerPort": 80, "hostPort": g.rarely(80, 0)}
	if hasHostNetwork {
		port["hostPort"] = 80
	}
	container := object{
		"name":            name,
		"image":           "app",
		"securityContext": g.usually(context, context, nil),
		"ports":           g.pick(nil, []any{port}),
		"lifecycle":       object{g.word("postStart preStop"): g.handler()},
	}
	container[g.word("livenessProbe readinessProbe startupProbe")] = g.handler()
	if g.hasCgroupFields {
		container["hostCgroupNamespace"] = g.rarely(true, false)
		context["cgroupOptions"] = g.rarely(object{"mountMode": g.pick(nil, "ReadOnly", "ReadWrite", "")})
	}
	return container
}

// sharedContext has the fields that both a Pod and a container can set.
func (g generator) sharedContext(setsRequired bool) object {
	var nonRoot, seccomp any
	if setsRequired {
		nonRoot = true
		seccomp = object{"type": "RuntimeDefault"}
	}
	profile := func() any { return object{"type": g.pick("Unconfined", "RuntimeDefault", "Localhost", "")} }
	selinuxType := object{"type": g.word(selinuxTypes)}
	return object{
		"runAsNonRoot":    g.usually(nonRoot, nil, true, false),
		"runAsUser":       g.rarely(0, 1000),
		"seccompProfile":  g.usually(seccomp, nil, profile()),
		"appArmorProfile": g.rarely(profile()),
		"seLinuxOptions":  g.rarely(selinuxType, selinuxType, object{g.word("user role level type"): g.pick("a", "")}),
		"windowsOptions":  g.rarely(object{"hostProcess": g.pick(nil, true, false)}),
	}
}

func (g generator) handler() any {
	return g.pick(nil, object{g.word("httpGet tcpSocket"): object{"port": 80, "host": g.rarely("example.com", "")}})
}

func (g generator) volume(name string) any {
	return g.usually(object{"name": name, g.word(allowedVolumes): object{}}, object{"name": name, g.word(otherVolumes): object{}})
}

// annotations name AppArmor and seccomp profiles, also for containers that the Pod does not have.
func (g generator) annotations() object {
	container := g.word("setup app proxy debug absent")
	keys := []string{
		"container.apparmor.security.beta.kubernetes.io/" + container,
		"container.seccomp.security.alpha.kubernetes.io/" + container,
		"seccomp.security.alpha.kubernetes.io/pod",
	}
	annotations := object{"note": "unconfined"}
	for _, key := range keys {
		if value := g.rarely("unconfined", "runtime/default", "docker/default", "localhost/a", ""); value != nil {
			annotations[key] = value
		}
	}
	return annotations
}

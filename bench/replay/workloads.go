package main

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"kubehook/bench/modelpod"
)

const (
	workloadCount  = 200
	namespaceCount = 40
	// A workload's share of the Pods falls with its rank to this power.
	skew        = 0.8
	tokenVolume = "kube-api-access-{vol}"
)

// A workload is the Pod of one ReplicaSet, with slots for what differs between its Pods.
type workload struct {
	pod    *corev1.Pod
	weight float64
}

type generator struct {
	*rand.Rand
	model      *corev1.Pod
	words      []string
	namespaces []string
}

// newWorkloads returns the same workloads every time, in the order in which an API server lists them.
func newWorkloads() []workload {
	g := generator{Rand: rand.New(rand.NewPCG(1, 0)), model: modelpod.Running()}
	g.words = repeat(1000, func() string { return g.letters("abcdefghiklmnoprstuvw", 4+g.IntN(6)) })
	g.namespaces = repeat(namespaceCount, g.word)
	sidecars := repeat(4, func() corev1.Container { return g.container("com") })
	var workloads []workload
	for rank := range workloadCount {
		first := g.IntN(len(sidecars) - 1)
		count := max(0, g.IntN(6)-3) + min(1, g.IntN(6)/5)
		own := sidecars[first:min(len(sidecars), first+count)]
		workloads = append(workloads, workload{g.pod(own), math.Pow(float64(rank+1), -skew)})
	}
	slices.SortFunc(workloads, func(a, b workload) int {
		return cmp.Or(cmp.Compare(a.pod.Namespace, b.pod.Namespace), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	return workloads
}

// assign gives each Pod the index of its workload. A workload's Pods are neighbours.
func assign(workloads []workload, pods int) []int {
	total := 0.0
	for _, workload := range workloads {
		total += workload.weight
	}
	owners := make([]int, 0, pods)
	reached := 0.0
	for index, workload := range workloads {
		reached += workload.weight
		for len(owners) < int(math.Round(reached/total*float64(pods))) {
			owners = append(owners, index)
		}
	}
	return owners
}

func (g *generator) pod(sidecars []corev1.Container) *corev1.Pod {
	pod := g.model.DeepCopy()
	app := g.word() + "-" + g.word()
	revision := g.hex(10)
	pod.Namespace = g.namespaces[g.IntN(namespaceCount)]
	pod.GenerateName = app + "-" + revision + "-"
	pod.Name = pod.GenerateName + "{index}"
	pod.UID = "{random}-{id}-{id}-{id}-{id}{random}"
	pod.ResourceVersion = "{version}"
	pod.CreationTimestamp = timeSlot(0)
	pod.Labels = g.pairs(g.IntN(5), g.word)
	pod.Labels["app.kubernetes.io/name"] = app
	pod.Labels["pod-template-hash"] = revision
	pod.Annotations = g.pairs(g.IntN(6), func() string { return g.hex(24) })
	pod.Annotations["checksum/config"] = g.hex(64)
	pod.OwnerReferences[0].Name = app + "-" + revision
	pod.OwnerReferences[0].UID = types.UID(strings.Join([]string{g.hex(8), g.hex(4), g.hex(4), g.hex(4), g.hex(12)}, "-"))

	pod.Spec.Containers = append([]corev1.Container{g.container("{a}")}, sidecars...)
	pod.Spec.Volumes = volumesOf(pod.Spec.Containers, app)
	pod.Spec.NodeName = "worker-{node}.compute.internal"
	pod.Spec.ServiceAccountName = app
	pod.Spec.DeprecatedServiceAccount = app
	g.setStatus(&pod.Status, pod.Spec.Containers)
	modelpod.SetManagedFields(pod)
	return pod
}

// container has an image from the registry with this top-level domain.
func (g *generator) container(domain string) corev1.Container {
	container := *g.model.Spec.Containers[0].DeepCopy()
	container.Name = g.word()
	container.Image = fmt.Sprintf("registry.example.%s/%s/%s:%s", domain, g.word(), container.Name, g.hex(12))
	container.Args = repeat(g.IntN(6), func() string { return "--" + g.word() + "=" + g.word() })
	container.Env = repeat(1+int(7*g.ExpFloat64()), g.variable)
	container.Ports[0].ContainerPort = 1024 + g.Int32N(9000)
	container.Resources.Limits[corev1.ResourceMemory] = resource.MustParse(fmt.Sprint(64*(4+g.IntN(28)), "Mi"))
	container.Resources.Requests[corev1.ResourceCPU] = resource.MustParse(fmt.Sprint(10*(1+g.IntN(99)), "m"))
	container.VolumeMounts = append(repeat(g.IntN(4), g.mount), corev1.VolumeMount{
		Name: tokenVolume, ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
	})
	if g.IntN(3) > 0 {
		container.LivenessProbe = container.ReadinessProbe.DeepCopy()
		container.LivenessProbe.HTTPGet.Path = "/" + g.word()
	}
	if g.IntN(3) == 0 {
		container.SecurityContext = nil
	}
	return container
}

func (g *generator) variable() corev1.EnvVar {
	variable := corev1.EnvVar{Name: strings.ToUpper(g.word() + "_" + g.word())}
	switch g.IntN(4) {
	case 0:
		secret := corev1.LocalObjectReference{Name: g.word()}
		variable.ValueFrom = &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: secret, Key: g.word()},
		}
	case 1:
		variable.Value = fmt.Sprintf("http://%s.%s.svc:%d", g.word(), g.word(), 1024+g.IntN(9000))
	case 2:
		variable.Value = g.hex(32)
	default:
		variable.Value = g.word()
	}
	return variable
}

func (g *generator) mount() corev1.VolumeMount {
	return corev1.VolumeMount{Name: g.word(), MountPath: "/" + g.word() + "/" + g.word()}
}

// volumesOf has a ConfigMap for each mount, and the service account's token.
func volumesOf(containers []corev1.Container, app string) []corev1.Volume {
	mode := corev1.ConfigMapVolumeSourceDefaultMode
	var volumes []corev1.Volume
	for _, container := range containers {
		for _, mount := range container.VolumeMounts[:len(container.VolumeMounts)-1] {
			source := corev1.ConfigMapVolumeSource{DefaultMode: &mode}
			source.Name = app + "-" + mount.Name
			volumes = append(volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{ConfigMap: &source}})
		}
	}
	lifetime := int64(3607)
	authority := corev1.ConfigMapProjection{Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}}}
	authority.Name = "kube-root-ca.crt"
	namespace := corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}
	token := corev1.ProjectedVolumeSource{DefaultMode: &mode, Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{ExpirationSeconds: &lifetime, Path: "token"}},
		{ConfigMap: &authority},
		{DownwardAPI: &corev1.DownwardAPIProjection{
			Items: []corev1.DownwardAPIVolumeFile{{Path: "namespace", FieldRef: &namespace}},
		}},
	}}
	return append(volumes, corev1.Volume{Name: tokenVolume, VolumeSource: corev1.VolumeSource{Projected: &token}})
}

func (g *generator) setStatus(status *corev1.PodStatus, containers []corev1.Container) {
	started := timeSlot(1)
	status.StartTime = &started
	status.HostIP = "10.64.{host-}"
	status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}
	status.PodIP = "10.128.{podIP}"
	status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	for index := range status.Conditions {
		status.Conditions[index].LastTransitionTime = timeSlot(index % timeSlots)
	}
	model := status.ContainerStatuses[0]
	status.ContainerStatuses = nil
	for _, container := range containers {
		own := *model.DeepCopy()
		repository, _, _ := strings.Cut(container.Image, ":")
		own.Name = container.Name
		own.Image = container.Image
		own.ImageID = repository + "@sha256:" + g.hex(64)
		own.ContainerID = "containerd://" + strings.Repeat("{random}", 8)
		own.State.Running.StartedAt = timeSlot(2)
		own.Resources = &container.Resources
		for _, mount := range container.VolumeMounts {
			own.VolumeMounts = append(own.VolumeMounts, corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath})
		}
		status.ContainerStatuses = append(status.ContainerStatuses, own)
	}
}

func (g *generator) pairs(count int, value func() string) map[string]string {
	pairs := map[string]string{}
	for range count {
		key := g.word() + ".example.com/" + g.word()
		pairs[key] = value()
	}
	return pairs
}

func (g *generator) word() string {
	return g.words[g.IntN(len(g.words))]
}

func (g *generator) hex(length int) string {
	return g.letters(hexDigits, length)
}

func (g *generator) letters(alphabet string, length int) string {
	return string(repeat(length, func() byte { return alphabet[g.IntN(len(alphabet))] }))
}

func repeat[T any](count int, next func() T) []T {
	var values []T
	for range count {
		values = append(values, next())
	}
	return values
}

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"kubehook/bench/modelpod"
)

const (
	reviewCount    = 1000
	refusedOneIn   = 10
	ephemeralOneIn = 50
	namespace      = "shop"
)

var reviewType = metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"}

var replicaSetController = authenticationv1.UserInfo{
	Username: "system:serviceaccount:kube-system:replicaset-controller",
	UID:      "8f1c5a0e-6d2b-4c3f-9a47-1e5b7d90c2a6",
	Groups:   []string{"system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated"},
}

var developer = authenticationv1.UserInfo{Username: "dana", Groups: []string{"developers", "system:authenticated"}}

// A review is an encoded AdmissionReview, and what its answer must be.
type review struct {
	body []byte
	uid  string
	// refusedImage is empty if the request must be allowed.
	refusedImage string
}

func (r review) expectation() string {
	if r.refusedImage == "" {
		return "allowed"
	}
	return "refused for " + r.refusedImage
}

type generator struct {
	random   *rand.Rand
	model    *corev1.Pod
	prefixes []string
}

// newReviews returns the same reviews every time.
func newReviews(allowedPrefixes []string) []review {
	g := generator{rand.New(rand.NewPCG(1, 0)), modelpod.Running(), allowedPrefixes}
	reviews := make([]review, reviewCount)
	for index := range reviews {
		reviews[index] = g.review()
	}
	return reviews
}

func (g *generator) review() review {
	pod := g.pod()
	kind := metav1.GroupVersionKind{Version: "v1", Kind: "Pod"}
	resource := metav1.GroupVersionResource{Version: "v1", Resource: "pods"}
	request := admissionv1.AdmissionRequest{
		UID: g.uid(), Kind: kind, RequestKind: &kind, Resource: resource, RequestResource: &resource,
		Namespace: pod.Namespace, Name: pod.Name, Operation: admissionv1.Create, UserInfo: replicaSetController,
		DryRun: new(bool), Options: options("CreateOptions"),
	}
	newImages := images(pod)
	if g.random.IntN(ephemeralOneIn) == 0 {
		request.Operation = admissionv1.Update
		request.SubResource = "ephemeralcontainers"
		request.RequestSubResource = request.SubResource
		request.UserInfo = developer
		request.Options = options("UpdateOptions")
		request.OldObject = raw(pod)
		debug := corev1.EphemeralContainerCommon{Name: "debug", Image: g.allowedImage("debug"), Stdin: true, TTY: true}
		pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: debug}}
		newImages = []*string{&pod.Spec.EphemeralContainers[0].Image}
	}
	var refusedImage string
	if g.random.IntN(refusedOneIn) == 0 {
		refusedImage = "mirror.example.net/" + g.allowedImage("app")
		*newImages[g.random.IntN(len(newImages))] = refusedImage
	}
	request.Object = raw(pod)
	body := must(json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Request: &request}))
	return review{body, string(request.UID), refusedImage}
}

// pod is the model as a validating webhook gets it on creation. It varies, and all of its images are allowed.
func (g *generator) pod() *corev1.Pod {
	pod := g.model.DeepCopy()
	pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	pod.Namespace = namespace
	pod.Name = fmt.Sprintf("%s%05x", pod.GenerateName, g.random.IntN(1<<20))
	pod.UID = g.uid()
	pod.ResourceVersion = ""
	pod.OwnerReferences[0].UID = g.uid()
	pod.Annotations["checksum/config"] = fmt.Sprintf("%016x%016x", g.random.Uint64(), g.random.Uint64())
	pod.Spec.NodeName = ""
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: pod.Status.QOSClass}

	app := &pod.Spec.Containers[0]
	for index := range g.random.IntN(8) {
		app.Env = append(app.Env, corev1.EnvVar{Name: fmt.Sprintf("FEATURE_%d", index), Value: "enabled"})
	}
	sidecar := pod.Spec.Containers[1]
	if g.random.IntN(3) == 0 {
		sidecar.Name = "migrate"
		pod.Spec.InitContainers = []corev1.Container{sidecar}
	}
	if g.random.IntN(4) == 0 {
		sidecar.Name = "metrics"
		pod.Spec.Containers = append(pod.Spec.Containers, sidecar)
	}
	for _, image := range images(pod) {
		*image = g.allowedImage("app")
	}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{modelpod.ControllerFields(pod)}
	return pod
}

func (g *generator) allowedImage(name string) string {
	prefix := g.prefixes[g.random.IntN(len(g.prefixes))]
	return fmt.Sprintf("%s%s-%d:2.%d.0", prefix, name, g.random.IntN(100), g.random.IntN(30))
}

func (g *generator) uid() types.UID {
	digits := fmt.Sprintf("%016x%016x", g.random.Uint64(), g.random.Uint64())
	return types.UID(fmt.Sprintf("%s-%s-%s-%s-%s", digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
}

// images points to the image of each container and init container.
func images(pod *corev1.Pod) []*string {
	var found []*string
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for index := range containers {
			found = append(found, &containers[index].Image)
		}
	}
	return found
}

func options(kind string) runtime.RawExtension {
	return raw(metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: kind})
}

func raw(object any) runtime.RawExtension {
	return runtime.RawExtension{Raw: must(json.Marshal(object))}
}

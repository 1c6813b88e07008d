// The benchmark's controller-runtime peer for admission. It validates Pods at /validate--v1-pod, on loopback.
//
//	controller-runtime PORT CERTIFICATE_FOLDER IMAGE_PREFIX...
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

type validator struct {
	prefixes []string
}

func (v *validator) ValidateCreate(_ context.Context, pod *corev1.Pod) (admission.Warnings, error) {
	return nil, v.checkPod(pod)
}

func (v *validator) ValidateUpdate(_ context.Context, _, pod *corev1.Pod) (admission.Warnings, error) {
	return nil, v.checkPod(pod)
}

func (v *validator) ValidateDelete(context.Context, *corev1.Pod) (admission.Warnings, error) {
	return nil, nil
}

func (v *validator) checkPod(pod *corev1.Pod) error {
	var failures []error
	for _, container := range pod.Spec.Containers {
		failures = append(failures, v.checkImage(container.Name, container.Image))
	}
	for _, container := range pod.Spec.InitContainers {
		failures = append(failures, v.checkImage(container.Name, container.Image))
	}
	for _, container := range pod.Spec.EphemeralContainers {
		failures = append(failures, v.checkImage(container.Name, container.Image))
	}
	return errors.Join(failures...)
}

func (v *validator) checkImage(container, image string) error {
	for _, prefix := range v.prefixes {
		if strings.HasPrefix(image, prefix) {
			return nil
		}
	}
	return fmt.Errorf("container %s pulls %s, which is not from an allowed registry", container, image)
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 4 {
		log.Fatal("usage: controller-runtime PORT CERTIFICATE_FOLDER IMAGE_PREFIX...")
	}
	port, err := strconv.Atoi(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	ctrllog.SetLogger(klog.Background())
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	server := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: os.Args[2]})
	server.Register("/validate--v1-pod", admission.WithValidator[*corev1.Pod](scheme, &validator{os.Args[3:]}))
	log.Fatal(server.Start(context.Background()))
}

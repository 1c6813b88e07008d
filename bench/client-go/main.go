// The benchmark's client-go peer: a shared informer of Pods, on the cluster in KUBECONFIG.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	protobuf := flag.Bool("protobuf", false, "ask for protobuf, not JSON")
	stopwatch := flag.Bool("stopwatch", false, "print the time of each event, and check no images")
	every := flag.Int("every", 1, "print the tally after this many events")
	flag.Parse()

	handle := imageCheck(*every)
	if *stopwatch {
		handle = printTime
	}
	pods := cache.NewListWatchFromClient(connect(*protobuf), "pods", corev1.NamespaceAll, fields.Everything())
	informer := cache.NewSharedIndexInformer(pods, &corev1.Pod{}, 0, cache.Indexers{})
	check(informer.SetTransform(func(object any) (any, error) {
		object.(*corev1.Pod).ManagedFields = nil
		return object, nil
	}))
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { handle(object.(*corev1.Pod)) },
		UpdateFunc: func(old, object any) {
			// A relist brings unchanged Pods too.
			if pod := object.(*corev1.Pod); pod.ResourceVersion != old.(*corev1.Pod).ResourceVersion {
				handle(pod)
			}
		},
	})
	check(err)
	informer.Run(wait.NeverStop)
}

func imageCheck(every int) func(*corev1.Pod) {
	events, denied := 0, 0
	return func(pod *corev1.Pod) {
		for index := range pod.Spec.Containers {
			if !strings.HasPrefix(pod.Spec.Containers[index].Image, "registry.example.com/") {
				denied++
			}
		}
		if events++; events%every == 0 {
			fmt.Println(events, denied)
		}
	}
}

func printTime(pod *corev1.Pod) {
	fmt.Println(time.Now().UnixMicro(), pod.Annotations["written"])
}

// connect makes the client inside a clientset's CoreV1, without compiling every other API group.
func connect(protobuf bool) *rest.RESTClient {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	check(err)
	scheme := runtime.NewScheme()
	check(corev1.AddToScheme(scheme))
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeJSON
	if protobuf {
		config.ContentType = runtime.ContentTypeProtobuf
	}
	client, err := rest.RESTClientFor(config)
	check(err)
	return client
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

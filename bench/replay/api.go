package main

import (
	"encoding/json"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// newAPI serves the Pods, and as much discovery as the clients ask for.
func newAPI(cluster *history) *http.ServeMux {
	verbs := metav1.Verbs{"list", "watch"}
	discovery := map[string]any{
		"/version": map[string]any{"major": "1", "minor": "34"},
		"/api":     metav1.APIVersions{Versions: []string{"v1"}},
		"/apis":    metav1.APIGroupList{Groups: []metav1.APIGroup{}},
		"/api/v1": metav1.APIResourceList{GroupVersion: "v1", APIResources: []metav1.APIResource{
			{Name: "pods", SingularName: "pod", Kind: "Pod", Namespaced: true, Verbs: verbs},
			// Kopf does not start without it.
			{Name: "namespaces", SingularName: "namespace", Kind: "Namespace", Verbs: verbs},
		}},
	}
	api := http.NewServeMux()
	for path, document := range discovery {
		api.HandleFunc("GET "+path, func(writer http.ResponseWriter, _ *http.Request) {
			answer(writer, http.StatusOK, document)
		})
	}
	workloads := newWorkloads()
	api.Handle("GET /api/v1/pods", podHandler{
		history: cluster, owners: assign(workloads, cluster.pods),
		json: newFormat(jsonEncoding{}, workloads), protobuf: newFormat(protobufEncoding{}, workloads),
	})
	return api
}

func answer(writer http.ResponseWriter, code int, document any) {
	writer.Header().Set("Content-Type", runtime.ContentTypeJSON)
	writer.WriteHeader(code)
	writer.Write(must(json.Marshal(document)))
}

func refuse(writer http.ResponseWriter, err *apierrors.StatusError) {
	answer(writer, int(err.ErrStatus.Code), status(err))
}

func status(err *apierrors.StatusError) *metav1.Status {
	status := err.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return &status
}

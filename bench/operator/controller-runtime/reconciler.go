package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "example.com/database"

var outside = &http.Client{Timeout: 10 * time.Second}

type reconciler struct {
	client.Client
	api string
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	db := &Database{}
	if err := r.Get(ctx, request.NamespacedName, db); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !db.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.finalize(ctx, db)
	}
	if controllerutil.AddFinalizer(db, finalizer) {
		if err := r.Update(ctx, db); err != nil {
			return ctrl.Result{}, err
		}
	}
	isReady, err := r.reconcileChildren(ctx, db)
	if err != nil {
		return ctrl.Result{}, err
	}

	before := db.DeepCopy()
	if err = r.provision(ctx, db); err != nil {
		setCondition(db, "Provisioned", metav1.ConditionFalse, "RequestFailed", err.Error())
	} else {
		setCondition(db, "Provisioned", metav1.ConditionTrue, "Provisioned", "")
	}
	if isReady {
		setCondition(db, "Ready", metav1.ConditionTrue, "PodReady", "")
	} else {
		setCondition(db, "Ready", metav1.ConditionFalse, "PodNotReady", "")
	}
	if !equality.Semantic.DeepEqual(before.Status, db.Status) {
		err = errors.Join(err, r.Status().Patch(ctx, db, client.MergeFrom(before)))
	}
	return ctrl.Result{}, err
}

func (r *reconciler) finalize(ctx context.Context, db *Database) error {
	if !controllerutil.RemoveFinalizer(db, finalizer) {
		return nil
	}
	if code, err := r.call(ctx, http.MethodDelete, db, nil); err != nil && code != http.StatusNotFound {
		return err
	}
	return r.Update(ctx, db)
}

// reconcileChildren writes each child that is missing or out of date, and returns whether the server is ready.
// It leaves the fields that the API server defaults as they are, so an unchanged child costs no request.
func (r *reconciler) reconcileChildren(ctx context.Context, db *Database) (bool, error) {
	name := metav1.ObjectMeta{Namespace: db.Namespace, Name: db.Name}
	labels := map[string]string{"example.com/database": db.Name}

	secret := &corev1.Secret{ObjectMeta: name}
	if err := r.ensure(ctx, db, secret, func() {
		if secret.Data == nil {
			secret.Data = map[string][]byte{"POSTGRES_PASSWORD": []byte(rand.Text())}
		}
	}); err != nil {
		return false, err
	}

	service := &corev1.Service{ObjectMeta: name}
	if err := r.ensure(ctx, db, service, func() {
		service.Spec.ClusterIP = corev1.ClusterIPNone
		service.Spec.Selector = labels
		if len(service.Spec.Ports) != 1 || service.Spec.Ports[0].Port != 5432 {
			service.Spec.Ports = []corev1.ServicePort{{Port: 5432}}
		}
	}); err != nil {
		return false, err
	}

	set := &appsv1.StatefulSet{ObjectMeta: name}
	err := r.ensure(ctx, db, set, func() {
		set.Spec.ServiceName = db.Name
		set.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		set.Spec.Template.Labels = labels
		if len(set.Spec.Template.Spec.Containers) == 0 {
			set.Spec.Template.Spec.Containers = []corev1.Container{{Name: "db"}}
		}
		container := &set.Spec.Template.Spec.Containers[0]
		container.Image = db.Spec.Image
		source := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: db.Name}}
		container.EnvFrom = []corev1.EnvFromSource{{SecretRef: source}}
	})
	return set.Status.ReadyReplicas > 0, err
}

func (r *reconciler) ensure(ctx context.Context, db *Database, child client.Object, mutate func()) error {
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		mutate()
		return ctrl.SetControllerReference(db, child, r.Scheme())
	})
	return err
}

// provision sends the spec to the outside API, unless it has this generation already.
func (r *reconciler) provision(ctx context.Context, db *Database) error {
	last := meta.FindStatusCondition(db.Status.Conditions, "Provisioned")
	if last != nil && last.Status == metav1.ConditionTrue && last.ObservedGeneration == db.Generation {
		return nil
	}
	spec, err := json.Marshal(db.Spec)
	if err == nil {
		_, err = r.call(ctx, http.MethodPut, db, spec)
	}
	return err
}

func (r *reconciler) call(ctx context.Context, method string, db *Database, body []byte) (int, error) {
	url := fmt.Sprintf("%s/databases/%s/%s", r.api, db.Namespace, db.Name)
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := outside.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); response.StatusCode >= 300 {
		err = fmt.Errorf("%s %s: %s", method, url, response.Status)
	}
	return response.StatusCode, err
}

func setCondition(db *Database, name string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&db.Status.Conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, Message: message, ObservedGeneration: db.Generation,
	})
}

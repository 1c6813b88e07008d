package main

import (
	"kubehook"
	"kubehook/cluster"
)

// namesake is the object of another kind that has the ConfigMap's namespace and name.
func namesake(configMap *kubehook.Object, apiVersion, kind string) kubehook.Target {
	return kubehook.Target{APIVersion: apiVersion, Kind: kind, Namespace: configMap.Namespace(), Name: configMap.Name()}
}

func scale(deployment kubehook.Target) error {
	podSpec := fields{"containers": []fields{{"name": "app", "image": "web:2"}}}
	upgrade := fields{"spec": fields{"template": fields{"spec": podSpec}}}
	if _, err := cluster.StrategicMergePatch(deployment, upgrade); err != nil {
		return err
	}
	if err := cluster.Scale(deployment, 3); err != nil {
		return err
	}
	grow := fields{"spec": fields{"replicas": 4}}
	if _, err := cluster.MergePatch(deployment, grow, cluster.Subresource("scale")); err != nil {
		return err
	}
	var current struct{ Spec struct{ Replicas int } }
	if err := cluster.GetSubresource(deployment, "scale", &current); err != nil {
		return err
	}
	return printLine(fields{"replicas": current.Spec.Replicas})
}

func drain(pod kubehook.Key) error {
	text, truncated, err := cluster.PodLog(pod, cluster.LogOptions{Container: "app", TailLines: 10})
	if err != nil {
		return err
	}
	if err := printLine(fields{"log": text, "truncated": truncated}); err != nil {
		return err
	}
	return cluster.Evict(pod)
}

// authorize gets two tokens for a ServiceAccount, asks what its name may do, and approves the certificate request of
// that name.
func authorize(configMap *kubehook.Object) error {
	token, err := cluster.Token(configMap.Key(), cluster.TokenOptions{})
	if err != nil {
		return err
	}
	account := namesake(configMap, "v1", "ServiceAccount")
	request := fields{"spec": fields{"audiences": []string{"tour"}}}
	var created struct{ Kind string }
	if err := cluster.CreateSubresource(account, "token", request, &created); err != nil {
		return err
	}
	allowed, err := mayGetPods(account.Name)
	if err != nil {
		return err
	}
	if err := approve(account.Name); err != nil {
		return err
	}
	return printLine(fields{"hasToken": token != "", "created": created.Kind, "allowed": allowed})
}

func mayGetPods(user string) (bool, error) {
	review := fields{
		"apiVersion": "authorization.k8s.io/v1",
		"kind":       "SubjectAccessReview",
		"spec":       fields{"user": user, "resourceAttributes": fields{"verb": "get", "resource": "pods"}},
	}
	var answer struct{ Status struct{ Allowed bool } }
	err := cluster.Review(review, &answer)
	return answer.Status.Allowed, err
}

func approve(name string) error {
	csr := kubehook.Target{APIVersion: "certificates.k8s.io/v1", Kind: "CertificateSigningRequest", Name: name}
	approved := fields{
		"apiVersion": csr.APIVersion,
		"kind":       csr.Kind,
		"metadata":   fields{"name": name},
		"status":     fields{"conditions": []kubehook.Condition{{Type: "Approved", Status: kubehook.ConditionTrue}}},
	}
	return cluster.UpdateSubresource(csr, "approval", approved, nil)
}

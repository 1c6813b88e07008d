package main

import (
	"errors"

	"kubehook"
	"kubehook/cache"
	"kubehook/cluster"
)

// reconcile is the handler for Deployments. It counts the Pods that each one owns.
func reconcile(event *kubehook.Event, deployment *kubehook.Object) error {
	line, err := describeWorkload(deployment)
	if err != nil {
		return err
	}
	pods, replicas, err := describePods(deployment)
	if err != nil {
		return err
	}
	counted := kubehook.Condition{Type: "Counted", Status: kubehook.ConditionTrue, Reason: "PodsListed", Message: "thé"}
	changed, err := cluster.SetCondition(deployment, counted)
	if err != nil {
		return err
	}
	if replicas > 0 {
		if _, err := cluster.MergeStatus(deployment, fields{"replicas": replicas}); err != nil {
			return err
		}
	}
	line["cause"] = orNull(event.Cause(), event.Cause() != "")
	line["pods"] = pods
	line["changed"] = changed
	return printLine(line)
}

func describeWorkload(deployment *kubehook.Object) (fields, error) {
	var podSpec, selector any
	_, podSpecErr := deployment.PodSpec(&podSpec)
	_, selectorErr := deployment.Field("/spec/selector", &selector)
	selectorText, textErr := kubehook.SelectorText(selector)
	condition, hasCondition, conditionErr := deployment.Condition("Counted")
	line := fields{
		"reconciled": deployment.Name(),
		"generation": deployment.Generation(),
		"condition":  orNull(condition, hasCondition),
		"podSpec":    podSpec,
		"selector":   selectorText,
	}
	return line, errors.Join(podSpecErr, selectorErr, textErr, conditionErr)
}

func describePods(deployment *kubehook.Object) (pods []fields, replicas int, err error) {
	pods = []fields{}
	for pod, err := range cache.List("pods", kubehook.Selection{Namespace: deployment.Namespace()}) {
		if err != nil {
			return nil, 0, err
		}
		owned, ownedErr := pod.OwnedBy(deployment)
		controller, hasController, controllerErr := pod.Controller()
		if err := errors.Join(ownedErr, controllerErr); err != nil {
			return nil, 0, err
		}
		if owned {
			replicas++
		}
		pods = append(pods, fields{"name": pod.Name(), "owned": owned, "controller": orNull(controller.Name, hasController)})
	}
	return pods, replicas, nil
}

// The handler for Deployments, which counts the Pods that each one owns.

import { cache, cluster, type KubeEvent, type KubeObject, selectorText } from "kubehook";
import { print } from "./errands.ts";

export function reconcile(event: KubeEvent, deployment: KubeObject): void {
  const pods = Array.from(cache.list("pods", { namespace: deployment.namespace }), (pod) => ({
    name: pod.name,
    owned: pod.isOwnedBy(deployment),
    controller: pod.controller()?.name,
  }));
  const line = {
    reconciled: deployment.name,
    cause: event.cause,
    generation: deployment.generation,
    condition: deployment.condition("Counted"),
    podSpec: deployment.podSpec(),
    selector: selectorText(deployment.field("/spec/selector")),
    pods,
    changed: cluster.setCondition(deployment, { type: "Counted", status: true, reason: "PodsListed", message: "thé" }),
  };
  const replicas = pods.filter(({ owned }) => owned).length;
  if (replicas > 0) cluster.mergeStatus(deployment, { replicas });
  print(line);
}

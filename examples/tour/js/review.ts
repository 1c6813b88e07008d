// What the tour does at admission.

import { admission, type KubeEvent, type KubeObject, type ObjectBody } from "kubehook";
import { print } from "./errands.ts";

export function printRequest(): void {
  print({ request: admission.request(), oldNote: admission.oldObject()?.annotation("note") });
}

/** Refuses to delete a ConfigMap that has the label `protected`. */
export function protect(event: KubeEvent, map: KubeObject): void {
  if (map.label("protected") !== undefined) {
    event.report({ rule: "protected", result: "fail", message: "it must stay" });
  }
  printRequest();
}

/** Moves the key `draft` of a ConfigMap's data to `text`, and labels the ConfigMap with who did that. */
export function publish(map: ObjectBody): void {
  if (map.data?.draft === undefined) return;
  map.data.text = map.data.draft;
  delete map.data.draft;
  map.metadata.labels ??= {};
  map.metadata.labels["example.com/by"] = admission.request()?.user.username;
}

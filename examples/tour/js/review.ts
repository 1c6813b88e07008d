// What the tour does at admission.

import { admission, type KubeEvent, type KubeObject, log, type ObjectBody } from "kubehook";

export function logRequest(): void {
  const request = admission.request();
  if (request === undefined) {
    log.info("no request");
    return;
  }
  const { operation, dryRun, user } = request;
  const oldNote = admission.oldObject()?.annotation("note");
  log.info(JSON.stringify([operation, dryRun, user.username, user.groups, oldNote]));
}

/** Refuses to delete a ConfigMap that has the label `protected`. */
export function protect(event: KubeEvent, map: KubeObject): void {
  if (map.label("protected") !== undefined) {
    event.report({ rule: "protected", result: "fail", message: "it must stay" });
  }
  logRequest();
}

/** Moves the key `draft` of a ConfigMap's data to `text`, and labels the ConfigMap with who did that. */
export function publish(map: ObjectBody): void {
  if (map.data?.draft === undefined) return;
  map.data.text = map.data.draft;
  delete map.data.draft;
  map.metadata.labels ??= {};
  map.metadata.labels["example.com/by"] = admission.request()?.user.username;
}

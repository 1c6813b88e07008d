// One errand for each capability.

import {
  cache,
  cluster,
  coverage,
  defineConfig,
  ensureOk,
  files,
  type Key,
  type KubeEvent,
  type KubeObject,
  log,
  metrics,
  PermanentError,
  Problem,
  type ProblemReason,
  parseQuantity,
  schedule,
  state,
  subresources,
  subscriptions,
  type Target,
  TemporaryError,
} from "kubehook";

const MINUTE = 60_000;

const config = defineConfig({ hook: String });

export async function runErrand(event: KubeEvent, map: KubeObject): Promise<void> {
  const note = map.annotation("note") ?? "";
  judge(event, map);
  switch (map.annotation("do")) {
    case "flake":
      if (event.attempt < 3) throw new Error(`not yet: ${note}`);
      return;
    case "postpone":
      schedule.retryAfter(Number(note) * 1000);
      throw new Error("postponed");
    case "subscriptions":
      for (const own of subscriptions.current()) {
        const mayWatch = coverage.mayWatch(own.apiVersion, own.kind);
        const covers = coverage.covers(own.name, { namespace: "shop", name: "web" });
        print({ ...own, coverage: [mayWatch, covers, coverage.deliversAdds(own.name)] });
      }
      return;
    case "refuse":
      throw new PermanentError(`never: ${note}`);
    case "crash":
      throw new RangeError(`boom: ${note}`);
    case "describe":
      return describe(map);
    case "list":
      return list(map);
    case "copy":
      return copy(map, note);
    case "edit":
      return edit(map, note);
    case "peek":
      return peek(map, note);
    case "trespass":
      return trespass(map);
    case "post":
      return post(config.hook, note);
    case "post-elsewhere":
      return post("https://elsewhere.example.com/token", note);
    case "later":
      return later(event, map);
    case "follow":
      return follow(map);
    case "dismiss":
      return subscriptions.dismiss("accounts", [map]);
    case "unfollow":
      return subscriptions.unsubscribe("accounts");
    case "remember":
      return remember(note);
    case "swap":
      return swap(note);
    case "wrap":
      return wrap(map, note.split(" "));
    case "measure":
      return print({ quantity: parseQuantity(note) });
    case "scale":
      return scale({ apiVersion: "apps/v1", kind: "Deployment", ...map.key });
    case "retire":
      return retire({ apiVersion: "apps/v1", kind: "Deployment", ...map.key });
    case "drain":
      return drain(map.key);
    case "authorize":
      return authorize(map.key);
    case "file":
      return files.write("/out/copy.txt", files.readText("/in/text.txt") + note);
  }
}

/** Fails a ConfigMap whose `needs` annotation names one that is missing. */
export function judge(event: KubeEvent, map: KubeObject): void {
  const needed = map.annotation("needs");
  if (needed === undefined) return;
  const found = cache.get("maps", { namespace: map.namespace, name: needed });
  event.report(
    found
      ? { rule: "needs", result: "pass", message: `${found.name} is there` }
      : {
          rule: "needs",
          result: "fail",
          message: `${needed} is missing`,
          severity: "high",
          category: "références",
          field: "/metadata/annotations/needs",
          container: "app",
          image: "web:1",
        },
  );
}

export function print(line: object): void {
  console.log(JSON.stringify(line));
}

function describe(map: KubeObject): void {
  print({
    apiVersion: map.apiVersion,
    kind: map.kind,
    plural: map.plural,
    namespace: map.namespace,
    uid: map.uid,
    resourceVersion: map.resourceVersion,
    team: map.label("team"),
    labels: map.labels(),
    annotations: map.annotations(),
    matches: [map.matches("team in (a, b)"), map.matches("!team")],
    data: map.field("/data"),
    absent: map.field("/no/such/field"),
    whole: map.json(),
    cluster: cluster.url(),
  });
}

function list(map: KubeObject): void {
  const names = (objects: Iterable<KubeObject>) => Array.from(objects, (object) => object.name);
  const team = { namespace: map.namespace, labelSelector: "team=a", pageSize: 2 };
  print({
    indexed: names(cache.lookup("maps", "team", "b")),
    cached: names(cache.list("maps", team)),
    live: names(cluster.list("v1", "ConfigMap", team)),
    itself: cluster.get(map)?.name,
    nobody: cluster.get({ ...map.target, name: "nobody" })?.name,
  });
}

function secretFor(map: KubeObject, note: string): object {
  const metadata = { ...map.key, ownerReferences: [map.asOwner({ controller: true })] };
  return { apiVersion: "v1", kind: "Secret", metadata, stringData: { note } };
}

function copy(map: KubeObject, note: string): void {
  const secret = cluster.apply(secretFor(map, note));
  cluster.recordEvent(map, "Copied", note);
  metrics.count("copies_total", { kind: secret.kind });
  metrics.gauge("copy_ratio", {}, 0.5);
  log.warn(`copied ${note}`);
}

function edit(map: KubeObject, note: string): void {
  const created = cluster.create(secretFor(map, note));
  cluster.mergePatch(created, { metadata: { annotations: { note } } });
  cluster.jsonPatch(created, [{ op: "remove", path: "/metadata/annotations/note" }]);
  tolerate("conflict", () => cluster.delete(created, { ifUnchanged: created }));
  cluster.delete(created);
}

/** Reads the part that the note names of a Secret that the tour may write and not get. Then it deletes the Secret. */
function peek(map: KubeObject, part: string): void {
  const secret = cluster.apply(secretFor(map, part));
  const lacks = [secret.lacks("/metadata/uid"), secret.lacks("/data")];
  print({ partial: secret.partial, lacks, known: secret.toJSON() });
  const reads: Record<string, () => unknown> = {
    label: () => secret.label("example.com/team"),
    labels: () => secret.labels(),
    annotation: () => secret.annotation("note"),
    annotations: () => secret.annotations(),
    matches: () => secret.matches("!team"),
    terminating: () => secret.terminating,
    whole: () => secret.json(),
  };
  const read = reads[part];
  const value = read ? read() : secret.field(part);
  cluster.delete(secret);
  print({ peeked: value });
}

/** The first refusal is caught. The second is not, and fails the call permanently. */
function trespass(map: KubeObject): void {
  tolerate("forbidden", () => cluster.delete(map));
  cache.get("no-such-subscription", map);
}

function tolerate(reason: ProblemReason, request: () => void): void {
  try {
    request();
  } catch (error) {
    if (!(error instanceof Problem && error.reason === reason)) throw error;
    console.log(reason);
  }
}

async function post(url: string, note: string): Promise<void> {
  const headers = { "x-from": "tour", "content-type": "application/json" };
  const response = ensureOk(await fetch(url, { method: "POST", headers, body: JSON.stringify({ note }) }));
  print({ status: response.status, id: response.headers.get("x-id"), body: await response.json() });
}

function later(event: KubeEvent, map: KubeObject): void {
  schedule.resync("maps", { namespace: map.namespace, name: "first" });
  schedule.resyncSelected("maps", { labelSelector: "team=b" });
  event.requeueAfter(MINUTE);
  schedule.every("soon", 2 * MINUTE);
  schedule.cron("nightly", "0 3 * * *", "Europe/Paris");
}

/** Follows the ServiceAccount that has the ConfigMap's name. */
function follow(map: KubeObject): void {
  for (const { apiVersion, kind, plural, namespaced, granted } of subscriptions.kinds()) {
    if (!granted.includes("watch")) continue;
    print({ following: plural, namespaced });
    subscriptions.subscribe({ apiVersion, kind, name: "accounts" }, { filtered: true });
  }
  subscriptions.admit("accounts", [map]);
}

function remember(note: string): void {
  state.set(`note/${note}`, note);
  state.set("note/gone", "");
  state.delete("note/gone");
  print({ keys: state.keys("note/"), kept: state.get(`note/${note}`) });
}

function swap(note: string): void {
  const swapped = [
    state.compareAndSwap("lock", undefined, note),
    state.compareAndSwap("lock", "wrong", undefined),
    state.compareAndSwap("lock", note, undefined),
  ];
  print({ swapped, keys: state.keys("lock") });
}

/** Wraps the problem `invalid` once for each word. A plain `Error` says nothing about retrying. */
function wrap(map: KubeObject, words: string[]): void {
  const wrappers: Record<string, typeof TemporaryError | typeof PermanentError> = {
    retry: TemporaryError,
    permanent: PermanentError,
  };
  try {
    cache.get("no-such-subscription", map);
  } catch (problem) {
    throw words.reduce((cause, word) => new (wrappers[word] ?? Error)("cannot look it up", { cause }), problem);
  }
}

function scale(deployment: Target): void {
  const podSpec = { containers: [{ name: "app", image: "web:2" }] };
  cluster.strategicMergePatch(deployment, { spec: { template: { spec: podSpec } } });
  subresources.scale(deployment, 3);
  cluster.mergePatch(deployment, { spec: { replicas: 4 } }, { subresource: "scale" });
  print({ replicas: subresources.get<{ spec: { replicas: number } }>(deployment, "scale").spec.replicas });
}

function retire(deployment: Target): void {
  cluster.delete(deployment, { foreground: true, gracePeriodSeconds: 7 });
}

function drain(pod: Key): void {
  const { text, truncated } = subresources.readLog(pod, { container: "app", tailLines: 10 });
  print({ log: text, truncated });
  subresources.evict(pod);
}

/** Gets two tokens for a ServiceAccount, asks what its name may do, and approves the CSR of that name. */
function authorize(account: Key): void {
  const { name } = account;
  const token = subresources.token(account);
  const target = { apiVersion: "v1", kind: "ServiceAccount", ...account };
  const created = subresources.create<{ kind: string }>(target, "token", { spec: { audiences: ["tour"] } });
  const review = subresources.review({
    apiVersion: "authorization.k8s.io/v1",
    kind: "SubjectAccessReview",
    spec: { user: name, resourceAttributes: { verb: "get", resource: "pods" } },
  });
  const csr = { apiVersion: "certificates.k8s.io/v1", kind: "CertificateSigningRequest" };
  const status = { conditions: [{ type: "Approved", status: "True" }] };
  subresources.update({ ...csr, name }, "approval", { ...csr, metadata: { name }, status });
  print({ hasToken: token !== "", created: created.kind, allowed: review.status.allowed });
}

import type * as host from "kubehook:plugin/objects@0.1.1";
import { PartialObjectError, PermanentError, payloadOf } from "./errors.ts";
import type { Handle } from "./handles.ts";
import type { Key, Target } from "./target.ts";

/** An entry of `metadata.ownerReferences`. The cluster deletes an object once all of its owners are gone. */
export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  /** Whether this is the one owner that manages the object. */
  controller?: boolean;
}

/** An entry of `status.conditions`. */
export interface Condition {
  /** Such as `Ready`. */
  type: string;
  status: "True" | "False" | "Unknown";
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  /** The `generation` of the object that the condition is about. */
  observedGeneration?: number;
}

export let hostObject: (object: KubeObject) => host.Object;

/**
 * A Kubernetes object. It stays in the host, and each member copies only what it returns.
 *
 * It can be used until the running call ends. What its members return can be kept.
 *
 * A call can loop over a list of any length, but holds at most 5,000 objects from lists and 1,000 from gets and writes.
 * Past that, the least recently used objects are released, and using one throws.
 *
 * Reading a part that a `partial` object `lacks` throws a `PartialObjectError`. `toJSON` gives the known fields.
 */
export class KubeObject implements Target {
  readonly #handle: Handle<host.Object>;

  static {
    hostObject = (object) => object.#handle.get();
  }

  constructor(handle: Handle<host.Object>) {
    this.#handle = handle;
  }

  /** Such as `apps/v1`. */
  get apiVersion(): string {
    return this.#handle.get().apiVersion();
  }

  /** Such as `Deployment`. */
  get kind(): string {
    return this.#handle.get().kind();
  }

  /** The name of its kind in URLs, such as `deployments`. */
  get plural(): string {
    return this.#handle.get().plural();
  }

  /** Undefined for a cluster-scoped object. */
  get namespace(): string | undefined {
    return this.#handle.get().namespace();
  }

  get name(): string {
    return this.#handle.get().name();
  }

  /** A copy of its namespace and name. */
  get key(): Key {
    return { namespace: this.namespace, name: this.name };
  }

  /** A copy of its kind, namespace and name. */
  get target(): Target {
    return { apiVersion: this.apiVersion, kind: this.kind, ...this.key };
  }

  /** What tells two objects of one name apart. */
  get uid(): string {
    return this.#handle.get().uid();
  }

  get resourceVersion(): string {
    return this.#handle.get().resourceVersion();
  }

  /** `metadata.generation`, which rises when the spec changes. Undefined for a kind that has none. */
  get generation(): number | undefined {
    this.#require("/metadata/generation");
    const generation = this.#handle.get().generation();
    return generation === undefined ? undefined : Number(generation);
  }

  /** The JSON pointer to the Pod spec of a Pod or a built-in workload. Undefined for any other kind. */
  get podSpecPointer(): string | undefined {
    return this.#handle.get().podSpecPointer();
  }

  /** Whether its deletion has begun, and waits for finalizers. */
  get terminating(): boolean {
    this.#require("/metadata/deletionTimestamp");
    return this.#handle.get().terminating();
  }

  /** Whether only a part of the object is known, as for a Secret that was deleted while the host was down. */
  get partial(): boolean {
    return this.#handle.get().partial();
  }

  /** Whether the value at a JSON pointer, or some of it, is unknown because the object is partial. */
  lacks(pointer: string): boolean {
    try {
      return this.#handle.get().lacks(pointer);
    } catch (thrown) {
      throw new PermanentError(payloadOf(thrown));
    }
  }

  /** The value of one label. */
  label(key: string): string | undefined {
    return this.#handle.get().label(key) ?? this.#absentEntry("labels", key);
  }

  /** A copy of every label. */
  labels(): Record<string, string> {
    this.#require("/metadata/labels");
    return Object.fromEntries(this.#handle.get().labels());
  }

  /** The value of one annotation. */
  annotation(key: string): string | undefined {
    return this.#handle.get().annotation(key) ?? this.#absentEntry("annotations", key);
  }

  /** A copy of every annotation. */
  annotations(): Record<string, string> {
    this.#require("/metadata/annotations");
    return Object.fromEntries(this.#handle.get().annotations());
  }

  /** Whether its labels satisfy a selector such as `app in (web, api)`. A bad selector is a permanent error. */
  matches(selector: string): boolean {
    this.#require("/metadata/labels");
    try {
      return this.#handle.get().matches(selector);
    } catch (thrown) {
      throw new PermanentError(payloadOf(thrown));
    }
  }

  /** A copy of `metadata.ownerReferences`. */
  owners(): OwnerReference[] {
    return this.field<OwnerReference[]>("/metadata/ownerReferences") ?? [];
  }

  /** The one entry of `owners` that manages the object. */
  controller(): OwnerReference | undefined {
    return this.owners().find(({ controller }) => controller);
  }

  /** Whether one of its `owners` has the UID of `owner`. */
  isOwnedBy(owner: { readonly uid: string }): boolean {
    return this.owners().some(({ uid }) => uid === owner.uid);
  }

  /** An entry for the `ownerReferences` of another object, which must be in its namespace if it has one. */
  asOwner({ controller = false } = {}): OwnerReference {
    const reference = { apiVersion: this.apiVersion, kind: this.kind, name: this.name, uid: this.uid };
    return controller ? { ...reference, controller } : reference;
  }

  /**
   * A copy of the value at a JSON pointer, such as `/spec/replicas`; undefined if it is missing or null.
   * In an array, a step `*` stands for every element, and the result is a list.
   * A bad pointer is a permanent error. Nothing checks that the value is a `T`.
   */
  field<T = unknown>(pointer: string): T | undefined {
    this.#require(pointer);
    let json: string | undefined;
    try {
      json = this.#handle.get().field(pointer);
    } catch (thrown) {
      throw new PermanentError(payloadOf(thrown));
    }
    return json === undefined ? undefined : (JSON.parse(json) ?? undefined);
  }

  /** A copy of the entry of `status.conditions` that has this type, such as `Ready`. */
  condition(type: string): Condition | undefined {
    this.#require("/status/conditions");
    const json = this.#handle.get().condition(type);
    return json === undefined ? undefined : JSON.parse(json);
  }

  /** A copy of the Pod spec of a Pod or a built-in workload. Nothing checks that it is a `T`. */
  podSpec<T = unknown>(): T | undefined {
    const pointer = this.podSpecPointer;
    return pointer === undefined ? undefined : this.field<T>(pointer);
  }

  /** A copy of the whole object. Nothing checks that it is a `T`. */
  json<T = unknown>(): T {
    this.#require("");
    return this.toJSON() as T;
  }

  /** Has `JSON.stringify` write the whole object. Of a partial object, it gives the fields that are known. */
  toJSON(): unknown {
    return JSON.parse(this.#handle.get().json());
  }

  /** `namespace/name`, or `name` alone. */
  toString(): string {
    const { namespace, name } = this;
    return namespace === undefined ? name : `${namespace}/${name}`;
  }

  #require(pointer: string): void {
    if (!this.partial || !this.lacks(pointer)) return;
    throw new PartialObjectError(
      `cannot read ${pointer || "all"} of ${this.kind} ${this}: the object is partial; ` +
        "check `lacks` first, or take the known fields from `toJSON`",
    );
  }

  /** The value of a label or an annotation that the host did not find. It may be unknown, and not absent. */
  #absentEntry(map: string, key: string): undefined {
    if (this.partial) this.#require(`/metadata/${map}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`);
  }
}

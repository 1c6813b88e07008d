import type * as host from "kubehook:plugin/types@0.1.1";

/** An object within a kind. A `KubeObject` is one. */
export interface Key {
  /** Left out for a cluster-scoped object. */
  readonly namespace?: string | undefined;
  readonly name: string;
}

/** An object in the cluster. A `KubeObject` is one. */
export interface Target extends Key {
  /** Such as `apps/v1`. */
  readonly apiVersion: string;
  /** Such as `Deployment`. */
  readonly kind: string;
}

export function hostKey({ namespace, name }: Key): host.Key {
  return namespace === undefined ? { name } : { namespace, name };
}

export function hostTarget(target: Target): host.Target {
  return { apiVersion: target.apiVersion, kind: target.kind, key: hostKey(target) };
}

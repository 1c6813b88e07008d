/**
 * The request that the API server is about to admit, for a plugin whose settings have `admission`.
 *
 * A policy's add handler gets the submitted object, and a failing finding refuses the request. These calls can read
 * caches and log. They cannot write, read live or send HTTP requests.
 *
 * @module
 */

import * as host from "kubehook:plugin/admission@0.1.1";
import { own } from "./handles.ts";
import type { Operation } from "./manifest.ts";
import { KubeObject } from "./object.ts";

/** A request, without its object. */
export interface Request {
  /** `onDelete` gets a `DELETE`, and may report. */
  operation: Operation;
  /** For a Pod, `ephemeralcontainers` or `resize`. */
  subresource: string | undefined;
  /** Whether the API server will store nothing. */
  dryRun: boolean;
  user: User;
}

/** Who makes a request. */
export interface User {
  /** Such as `system:serviceaccount:shop:deployer`. */
  username: string;
  /** What tells two users of one name apart. */
  uid: string;
  groups: string[];
  /** What else the authenticator has said of the user. */
  extra: Record<string, string[]>;
}

/** Whether this instance answers admission requests, and gets no events. It works in `init`. */
export function isActive(): boolean {
  return host.active();
}

/** The request of this call. There is none in an audit, or for the old object of an update. */
export function request(): Request | undefined {
  const json = host.request();
  if (json === undefined) return undefined;
  const { operation, subresource, dryRun, user } = JSON.parse(json);
  return { operation, subresource: subresource ?? undefined, dryRun, user };
}

/** For an update, the object as it is stored. */
export function oldObject(): KubeObject | undefined {
  const old = host.oldObject();
  return old === undefined ? undefined : new KubeObject(own(old));
}

/** A write to the object of the running call has its UID by default, so it cannot bring that object back. */
export interface Preconditions {
  /** Only if the object has this UID, and otherwise `not-found`. */
  uid?: string;
  /** Only if the object has this version, and otherwise `conflict`. */
  resourceVersion?: string;
  /** Only if the object is still exactly this one, by UID and version. */
  ifUnchanged?: { readonly uid: string; readonly resourceVersion: string };
}

/** The options of a write, as the host takes them. */
export function optionsJson({ ifUnchanged, ...options }: Preconditions): string {
  return JSON.stringify({ uid: ifUnchanged?.uid, resourceVersion: ifUnchanged?.resourceVersion, ...options });
}

/** What a plugin is called, watches and needs. */
export interface Manifest {
  /** The default is `name` in kubehook.toml. */
  name?: string;
  /** The default is `version` in package.json. */
  version?: string;
  /** Whether it reports findings. `event.report` fails without this. */
  policy?: boolean;
  /** Whether what it does with an object rests on no other namespace, so that shards may split it by namespace. */
  namespaceLocal?: boolean;
  /** Whether its `state` is saved in its checkpoint, and so outlives a restart and a failover. */
  durableState?: boolean;
  /** How many calls may run at once, from 1 to 256. Each has an instance of its own, and they share only `state`. */
  concurrency?: number;
  /** The administrator's settings can replace these. */
  subscriptions?: readonly Subscription[];
  /** The plugin loads only if its settings allow these. A subscription to Secrets need not be repeated here. */
  needs?: Needs;
}

/** Which objects a plugin is told of, and when. The keys are those of a subscription in a settings file. */
export interface Subscription {
  /** Such as `apps/v1`. */
  apiVersion: string;
  /** Such as `Deployment`. */
  kind: string;
  /** The name that events carry, and that `cache` and settings refer to. The default is the resource's plural. */
  name?: string;
  /** Only these namespaces. `*` stands for any text. */
  namespaces?: readonly string[];
  /** Not these namespaces. `*` stands for any text. */
  excludeNamespaces?: readonly string[];
  /** Only the namespaces whose labels match, such as `team in (shop, search)`. */
  namespaceSelector?: string;
  /** Such as `app in (web, api), !legacy`. */
  labelSelector?: string;
  /** Such as `status.phase=Failed`. */
  fieldSelector?: string;
  /** Resyncs every object this often, such as `10m` or `1h30m`. */
  resync?: string;
  /** Delivers an update only when the value at one of these JSON pointers differs. */
  changes?: readonly string[];
  /** Delivers only these events. */
  events?: readonly ("add" | "update" | "delete" | "resync")[];
  /**
   * The requests that the plugin gets at admission. The default is `CREATE` and `UPDATE`, if `events` has add.
   * With `events: []` beside it, the subscription is for admission alone, and has no cache.
   */
  operations?: readonly Operation[];
  /** Caches only metadata and the values at these JSON pointers. */
  keep?: readonly string[];
  /** Has the API server send only metadata. */
  metadataOnly?: boolean;
  /** Keeps `metadata.managedFields`, which is otherwise cut. */
  managedFields?: boolean;
  /** Starts the plugin even while this kind is not installed, or cannot be listed. */
  optional?: boolean;
  /** Indexes by name, for `cache.lookup`. */
  indexes?: Readonly<Record<string, Index>>;
  /** Keeps each object from going until `onFinalize` succeeds. It needs `patch`. */
  finalizer?: boolean;
  /** Delivers only an object's newest version, and resyncs it when something that its last call looked up changes. */
  reconcile?: boolean;
  /** Resyncs an object when one of these that it owns changes or goes. It implies `reconcile`. */
  owns?: readonly Owned[];
}

/** What a request at admission does to its object. */
export type Operation = "CREATE" | "UPDATE" | "DELETE";

/** A kind that a subscription `owns`. It is cached in the owner's namespaces, and has no events of its own. */
export type Owned = Omit<Subscription, "events" | "operations" | "finalizer" | "resync" | "reconcile" | "owns">;

/**
 * What an index files an object under: the values at JSON pointers, the value of a label, or each owner's UID.
 * In a pointer, `*` stands for every element of an array, and `~1` for the `/` of a key such as an annotation's.
 */
export type Index = { fields: readonly string[] } | { label: string } | "owner";

/** Permissions, in the form of `allow` in a settings file. Asking grants nothing. */
export interface Needs {
  kubernetes?: readonly Permission[];
  /** Origins, such as `https://api.example.com`. */
  http?: readonly string[];
  /** Folders, by the path at which the plugin sees them. */
  files?: readonly { path: string; writable?: boolean }[];
}

/** Something that a plugin needs to be allowed in the cluster. */
export interface Permission {
  apiVersion: string;
  kind: string;
  /** `mutate` is for `onMutate`. */
  verbs: readonly (Verb | "mutate")[];
  /** It needs the verbs on this subresource, such as `status` or `scale`, and not on the object itself. */
  subresource?: string;
  /** It needs them in each of these namespaces. By default the administrator chooses. */
  namespaces?: readonly string[];
  /** It needs them on each of these names. */
  names?: readonly string[];
}

/** A verb, as RBAC names it. */
export type Verb = "get" | "list" | "watch" | "create" | "update" | "patch" | "delete";

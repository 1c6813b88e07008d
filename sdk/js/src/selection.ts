/** Which objects to list or resync. An object must meet every condition, so `{}` selects all. */
export interface Selection {
  namespace?: string | undefined;
  /** Such as `app in (web, api), !legacy`. */
  labelSelector?: string | undefined;
  /** How many objects a list fetches at a time, from 1 to 1000. The default is 250. */
  pageSize?: number | undefined;
}

/** In a cache, also what an `index` of the subscription has under `value`. */
export type CacheSelection = Selection & ({ index: string; value: string } | { index?: never; value?: never });

export interface LiveSelection extends Selection {
  /** Such as `status.phase=Failed`. */
  fieldSelector?: string | undefined;
}

export function selectionJson({ pageSize, ...conditions }: Selection): string {
  return JSON.stringify({ ...conditions, limit: pageSize });
}

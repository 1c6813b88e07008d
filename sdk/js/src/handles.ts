// JavaScript cannot tell when an object is no longer used, and an instance may hold 10,000 handles. So every handle
// ends with its call, and a call that reads more than the budgets below loses those that it has not used lately.

const LISTED_BUDGET = 5000;
const SINGLE_BUDGET = 1000;
const OPEN_PAGES_BUDGET = 2000;

let runningCall = 0;

/** A resource of the host, behind a check that turns a late use into an error where the host would trap. */
export class Handle<Resource extends Disposable> {
  #resource: Resource | undefined;
  readonly #call = runningCall;
  pool: Pool | undefined;

  constructor(resource: Resource) {
    this.#resource = resource;
  }

  get(): Resource {
    if (this.#call !== runningCall) {
      throw new Error("an object or event was used after its call ended: keep a copy instead, such as `object.json()`");
    }
    if (this.#resource === undefined) {
      throw new Error(
        `an object was released, since a call holds at most ${LISTED_BUDGET} from lists and ${SINGLE_BUDGET} others: ` +
          "keep a copy instead, such as `object.key`",
      );
    }
    this.pool?.touch(this);
    return this.#resource;
  }

  release(): void {
    this.#resource?.[Symbol.dispose]();
    this.#resource = undefined;
  }
}

type AnyHandle = Handle<Disposable>;

/** Holds handles up to a budget. The one that was used longest ago goes first. */
class Pool {
  readonly #handles = new Set<AnyHandle>();
  readonly #budget: number;

  constructor(budget: number) {
    this.#budget = budget;
  }

  add(handle: AnyHandle): void {
    this.keepOnly(this.#budget - 1);
    this.#handles.add(handle);
    handle.pool = this;
  }

  touch(handle: AnyHandle): void {
    this.#handles.delete(handle);
    this.#handles.add(handle);
  }

  keepOnly(count: number): void {
    if (this.#handles.size <= count) return;
    for (const oldest of this.#handles) {
      this.#handles.delete(oldest);
      oldest.release();
      if (this.#handles.size <= count) return;
    }
  }
}

const listed = new Pool(LISTED_BUDGET);
const single = new Pool(SINGLE_BUDGET);
/** The pages that loops are in, oldest first. They are in no pool, so an inner loop cannot release an outer one's. */
const openPages = new Set<AnyHandle[]>();
let inOpenPages = 0;
let ownsAny = false;

/** Takes charge of what a get or a write returned. */
export function own<Resource extends Disposable>(resource: Resource): Handle<Resource> {
  const handle = new Handle(resource);
  single.add(handle);
  ownsAny = true;
  return handle;
}

/** Takes charge of a page of a list. */
export function openPage<Resource extends Disposable>(resources: Resource[]): Handle<Resource>[] {
  const page = resources.map((resource) => new Handle(resource));
  openPages.add(page);
  inOpenPages += page.length;
  ownsAny = true;
  // An iterator that is dropped half way never closes its page.
  for (const oldest of openPages) {
    if (inOpenPages <= OPEN_PAGES_BUDGET) break;
    closePage(oldest);
  }
  return page;
}

export function closePage(page: AnyHandle[]): void {
  if (!openPages.delete(page)) return;
  inOpenPages -= page.length;
  for (const handle of page) listed.add(handle);
}

/** Ends every handle of the running call. */
export function expireHandles(): void {
  runningCall += 1;
  if (!ownsAny) return;
  ownsAny = false;
  for (const page of openPages) closePage(page);
  listed.keepOnly(0);
  single.keepOnly(0);
}

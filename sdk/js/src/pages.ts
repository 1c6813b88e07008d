import type { Page } from "kubehook:plugin/reads@0.1.1";
import { ask } from "./errors.ts";
import { closePage, openPage } from "./handles.ts";
import { KubeObject } from "./object.ts";

/** The objects of page after page. The next is fetched only once the last is used up. */
export function* paged(fetchPage: (after: string | undefined) => Page): Generator<KubeObject, undefined> {
  let after: string | undefined;
  do {
    const { objects, next } = ask(() => fetchPage(after));
    const page = openPage(objects);
    try {
      for (const handle of page) yield new KubeObject(handle);
    } finally {
      closePage(page);
    }
    after = next;
  } while (after !== undefined);
}

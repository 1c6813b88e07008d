import type { Failure } from "kubehook:plugin/handlers@0.1.1";
import { sourceFrames } from "./stack.ts";

/** Causes may form a cycle. */
const MAX_CAUSES = 8;

/** What was thrown, for the host. The outermost error that has a boolean `permanent` decides whether it is. */
export function toFailure(thrown: unknown): Failure {
  const chain = [thrown];
  for (let last = thrown; last instanceof Error && last.cause !== undefined && chain.length <= MAX_CAUSES; ) {
    last = last.cause;
    chain.push(last);
  }
  const permanent = chain.map(permanenceOf).find((stated) => stated !== undefined);
  return { tag: permanent ? "permanent" : "retry", val: chain.map(describe).join("\ncaused by ") };
}

function permanenceOf(thrown: unknown): boolean | undefined {
  const stated = thrown instanceof Error && "permanent" in thrown ? thrown.permanent : undefined;
  return typeof stated === "boolean" ? stated : undefined;
}

function describe(thrown: unknown): string {
  if (thrown instanceof Error) return [String(thrown), ...sourceFrames(String(thrown.stack))].join("\n    ");
  // An object may hold anything, such as the configuration, so its fields stay out of the log.
  const value = typeof thrown === "object" && thrown !== null ? "an object" : String(thrown);
  return `${value} (not an Error, so it has no stack trace)`;
}

/**
 * The host's log. Each line carries the plugin's name and the object of the running call.
 *
 * @module
 */

import { write } from "kubehook:plugin/log@0.1.1";

/** Shown only when the administrator asks for it. */
export function debug(message: string): void {
  write("debug", String(message));
}

/** The ordinary course of things. */
export function info(message: string): void {
  write("info", String(message));
}

/** Something that a person should look at. */
export function warn(message: string): void {
  write("warn", String(message));
}

/** Something failed. */
export function error(message: string): void {
  write("error", String(message));
}

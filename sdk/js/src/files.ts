/**
 * The folders in `allow.files`, by the absolute paths at which the plugin sees them.
 *
 * @module
 */

import { getDirectories } from "wasi:filesystem/preopens@0.2.12";
import type { Descriptor, ErrorCode, OpenFlags } from "wasi:filesystem/types@0.2.12";
import { toBytes, toText } from "./encoding.ts";
import { payloadOf } from "./errors.ts";

const FOLLOW_LINKS = { symlinkFollow: true };

/** A file or folder could not be used. */
export class FileError extends Error {
  override readonly name = "FileError";
  /** As WASI names it, such as `no-entry` or `not-permitted`; or `not-granted`, for a path in no granted folder. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export interface Entry {
  name: string;
  isFolder: boolean;
}

export interface Info {
  isFolder: boolean;
  /** In bytes. */
  size: number;
  modified: Date | undefined;
}

/** A whole file, as UTF-8. */
export function readText(path: string): string {
  return toText(readBytes(path));
}

/** A whole file. */
export function readBytes(path: string): Uint8Array {
  return within(path, "read", (folder, rest) => {
    using file = folder.openAt(FOLLOW_LINKS, rest, {}, { read: true });
    const bytes = new Uint8Array(Number(file.stat().size));
    let filled = 0;
    while (filled < bytes.length) {
      const [chunk] = file.read(BigInt(bytes.length - filled), BigInt(filled));
      if (chunk.length === 0) break;
      bytes.set(chunk, filled);
      filled += chunk.length;
    }
    return bytes.subarray(0, filled);
  });
}

/** Creates or replaces a file. */
export function write(path: string, content: string | Uint8Array): void {
  writeAtEnd(path, content, { create: true, truncate: true });
}

/** Adds to the end of a file, which is created if need be. */
export function append(path: string, content: string | Uint8Array): void {
  writeAtEnd(path, content, { create: true });
}

/** What is in a folder, sorted by name. */
export function list(path: string): Entry[] {
  return within(path, "list", (folder, rest) => {
    using listed = folder.openAt(FOLLOW_LINKS, rest, { directory: true }, { read: true });
    using stream = listed.readDirectory();
    const entries = [];
    for (let entry = stream.readDirectoryEntry(); entry; entry = stream.readDirectoryEntry()) {
      entries.push({ name: entry.name, isFolder: entry.type === "directory" });
    }
    return entries.sort((one, other) => (one.name < other.name ? -1 : 1));
  });
}

/** What is at a path; undefined if nothing is. */
export function stat(path: string): Info | undefined {
  try {
    const found = within(path, "look at", (folder, rest) => folder.statAt(FOLLOW_LINKS, rest));
    const time = found.dataModificationTimestamp;
    const modified = time && new Date(Number(time.seconds) * 1000 + time.nanoseconds / 1e6);
    return { isFolder: found.type === "directory", size: Number(found.size), modified };
  } catch (error) {
    if (error instanceof FileError && error.code === "no-entry") return undefined;
    throw error;
  }
}

/** Creates a folder, whose parent must exist. */
export function createFolder(path: string): void {
  within(path, "create", (folder, rest) => folder.createDirectoryAt(rest));
}

/** Moves a file or a folder, in place of any file at `to`. */
export function rename(from: string, to: string): void {
  const [toFolder, toRest] = locate(to, "write");
  within(from, "rename", (folder, rest) => folder.renameAt(rest, toFolder, toRest));
}

/** Removes a file, or an empty folder. */
export function remove(path: string): void {
  within(path, "remove", (folder, rest) => {
    if (folder.statAt({}, rest).type === "directory") folder.removeDirectoryAt(rest);
    else folder.unlinkFileAt(rest);
  });
}

function writeAtEnd(path: string, content: string | Uint8Array, flags: OpenFlags): void {
  const bytes = typeof content === "string" ? toBytes(content) : content;
  within(path, "write", (folder, rest) => {
    using file = folder.openAt(FOLLOW_LINKS, rest, flags, { write: true });
    const end = file.stat().size;
    for (let written = 0n; written < bytes.length; ) {
      written += file.write(bytes.subarray(Number(written)), end + written);
    }
  });
}

function within<T>(path: string, verb: string, operation: (folder: Descriptor, rest: string) => T): T {
  const [folder, rest] = locate(path, verb);
  try {
    return operation(folder, rest);
  } catch (thrown) {
    const code = payloadOf<ErrorCode>(thrown);
    throw new FileError(code, `cannot ${verb} ${path}: ${code}`);
  }
}

/** Each with a `/` at the end of its path, and the innermost first. They stay open as long as the instance. */
let granted: { folder: Descriptor; prefix: string }[] | undefined;

function locate(path: string, verb: string): [folder: Descriptor, rest: string] {
  granted ??= getDirectories()
    .map(([folder, root]) => ({ folder, prefix: root.replace(/\/?$/, "/") }))
    .sort((one, other) => other.prefix.length - one.prefix.length);
  const found = granted.find(({ prefix }) => `${path}/`.startsWith(prefix));
  if (!found) throw new FileError("not-granted", `cannot ${verb} ${path}: it is in no folder of \`allow.files\``);
  return [found.folder, path.slice(found.prefix.length) || "."];
}

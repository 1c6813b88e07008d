// The declared shape of the settings' `config`. An error never quotes a value, which may be secret.

import { PermanentError } from "./errors.ts";

type Fields = Record<string, unknown>;

/** The value of a key, by what the shape has for it. */
type Value<Entry> = Entry extends StringConstructor
  ? string
  : Entry extends NumberConstructor
    ? number
    : Entry extends BooleanConstructor | boolean
      ? boolean
      : Entry extends ArrayConstructor | never[]
        ? unknown[]
        : Entry extends ObjectConstructor | Record<string, never>
          ? Fields
          : Entry extends undefined | null
            ? unknown
            : Entry extends string | number | readonly unknown[]
              ? Entry
              : ConfigOf<Entry>;

/** What `defineConfig` returns for a shape. */
export type ConfigOf<Shape> = { readonly [Key in keyof Shape]: Value<Shape[Key]> };

const REQUIRED_TYPES = new Map<unknown, string>([
  [String, "string"],
  [Number, "number"],
  [Boolean, "boolean"],
  [Array, "array"],
  [Object, "object"],
]);

let declared: { shape: Fields; config: Fields } | undefined;
let isLoaded = false;

/**
 * Declares the keys of `config`, at the top level. Handlers read their values from the result. Each key has one of:
 *
 * - a default, whose type a value must have. An object with keys is a shape in turn, and `{}` takes any keys.
 * - `String`, `Number`, `Boolean`, `Array` or `Object`, if it is required.
 * - `undefined`, if it is optional and takes any value.
 *
 * The plugin does not load with an unknown key, a missing one, or a value of another type. Array items are not checked.
 */
export function defineConfig<Shape extends Fields>(shape: Shape): ConfigOf<Shape> {
  if (declared || isLoaded) throw new TypeError("a plugin calls `defineConfig` once, at the top level");
  const config = {};
  for (const key of Object.keys(shape)) {
    Object.defineProperty(config, key, { get: refuseEarlyRead, enumerable: true, configurable: true });
  }
  declared = { shape, config };
  return config as ConfigOf<Shape>;
}

/** Checks the settings' `config` against the declared shape, if there is one, and fills in what was returned for it. */
export function loadConfig(values: unknown): void {
  isLoaded = true;
  if (!declared) return;
  checkType(values, "object", "config");
  for (const [key, value] of Object.entries(readFields(values as Fields, declared.shape, "config"))) {
    Object.defineProperty(declared.config, key, { value });
  }
}

function readFields(values: Fields, shape: Fields, path: string): Fields {
  const unknown = Object.keys(values).find((key) => !Object.hasOwn(shape, key));
  if (unknown !== undefined) {
    const known = Object.keys(shape).join(", ") || "no key";
    throw new PermanentError(`unknown key \`${unknown}\` in \`${path}\`, which takes: ${known}`);
  }
  return Object.fromEntries(Object.keys(shape).map((key) => [key, read(values[key], shape[key], `${path}.${key}`)]));
}

function read(value: unknown, entry: unknown, path: string): unknown {
  const requiredType = REQUIRED_TYPES.get(entry);
  if (value === undefined && requiredType) throw new PermanentError(`\`${path}\` is required`);
  if (value !== undefined && entry !== undefined && entry !== null) {
    checkType(value, requiredType ?? typeOf(entry), path);
  }
  const isShape = typeOf(entry) === "object" && Object.keys(entry as Fields).length > 0;
  return isShape ? readFields((value ?? {}) as Fields, entry as Fields, path) : (value ?? entry);
}

function checkType(value: unknown, expected: string, path: string): void {
  const actual = typeOf(value);
  if (actual !== expected) throw new PermanentError(`\`${path}\` must be of the type ${expected}, not ${actual}`);
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

function refuseEarlyRead(): never {
  throw new Error("there is no config during the build: read it in a handler");
}

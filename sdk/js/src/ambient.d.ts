// What build/bundle.mjs supplies.

declare const KUBEHOOK_PROJECT: { name: string; version?: string };

declare module "kubehook-main-file" {
  const exported: unknown;
  export default exported;
}

declare module "kubehook-origins" {
  /** The bundle's sources, as paths from the project's folder. */
  export const files: string[];
  /** Each line of the bundle, with `;` between: `COLUMN,FILE,LINE` for each stretch of it, with spaces between. */
  export const lines: string;
}

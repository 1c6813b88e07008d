import { files, lines } from "kubehook-origins";

const FRAME = /^(?:.*\*)?(.*)@.*\bbundle\.js:(\d+):(\d+)$/;
// The engine calls a closure in `outer` "outer/<", and the body of an async function is such a closure. A module's top
// level has no name to show: the bundler names it after its path, or it is in the build's `kubehookMain`.
const FUNCTION_NAME = /(?:^|\/)(?!kubehookMain\b)([\w$#]+)(?:\/<)?$/;
const SDK_FOLDER = ".kubehook/";
const MAX_FRAMES = 20;

const stretchesByLine = lines.split(";");

/** The frames of an engine's stack that are in the plugin or its dependencies, by their own files and lines. */
export function sourceFrames(stack: string): string[] {
  const frames = [];
  for (const text of stack.split("\n")) {
    const [, name = "", line, column] = FRAME.exec(text) ?? [];
    const origin = line && originOf(Number(line), Number(column));
    if (!origin || origin.startsWith(SDK_FOLDER)) continue;
    const readable = FUNCTION_NAME.exec(name)?.[1];
    frames.push(readable ? `at ${readable} (${origin})` : `at ${origin}`);
    if (frames.length === MAX_FRAMES) break;
  }
  return frames;
}

function originOf(line: number, column: number): string | undefined {
  const stretches = stretchesByLine[line - 1]?.split(" ").map((stretch) => stretch.split(",").map(Number));
  const [, file, sourceLine] = stretches?.findLast(([start = 0]) => start <= column) ?? [];
  return file === undefined ? undefined : `${files[file]}:${sourceLine}`;
}

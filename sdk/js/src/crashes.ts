// Describes an exception by the places in the author's code that it came through.

/** A run of characters in a line of the bundle. It starts at `column`, and came from `line` of a file. */
type Run = [column: number, file: number, line: number];

/** Where each line of the bundle came from. */
interface LineMap {
  files: string[];
  lines: Run[][];
}

/** A `LineMap` as JSON, which the build puts before the bundle. */
declare const REMIT_LINE_MAP: string;

const MAX_FRAMES = 20;
const MAX_CAUSES = 3;
/** A line of the engine's stack trace: a function's name, and its line and column in the bundle, counted from 1. */
const FRAME = /^(.*)@(?:.*\/)?role\.js:(\d+):(\d+)$/gm;

function frames(stack: string, map: LineMap): string[] {
  return [...stack.matchAll(FRAME)].flatMap(([, name, line, column]) => {
    const run = map.lines[Number(line) - 1]?.findLast(([start]) => start < Number(column));
    if (!run) return [];
    const file = map.files[run[1]];
    if (file.startsWith(".remit/") || file === "<stdin>") return [];
    // The engine names a callback after the function around it, as in `work/<`, and marks awaits with `async*`.
    const plainName = name.replace(/^.*[*/]/, "");
    const place = `${file}:${run[2]}`;
    return /^[\w$#]+$/.test(plainName) ? `  at ${plainName} (${place})` : `  at ${place}`;
  });
}

function describeOne(error: unknown, map: LineMap): string {
  if (!(error instanceof Error)) return typeof error === "object" ? JSON.stringify(error) : String(error);
  const calls = frames(error.stack ?? "", map);
  const extra = calls.length - MAX_FRAMES;
  if (extra > 0) calls.splice(MAX_FRAMES / 2, extra, `  … ${extra} more`);
  return [String(error), ...calls].join("\n");
}

/** Rejects when a timer's callback throws. The engine would otherwise stop the role, and name a line of the bundle. */
export function timerCrash(): Promise<never> {
  return new Promise((_, reject) => {
    for (const name of ["setTimeout", "setInterval"] as const) {
      const start = globalThis[name];
      const guarded = (callback: (...args: unknown[]) => void, delay?: number, ...args: unknown[]) =>
        start(() => {
          try {
            callback(...args);
          } catch (error) {
            reject(error);
          }
        }, delay);
      Object.assign(globalThis, { [name]: guarded });
    }
  });
}

/** Gives the exception, its calls from the innermost outwards, and then the same for what led to it. */
export function describe(error: unknown): string {
  const map: LineMap = JSON.parse(REMIT_LINE_MAP);
  const parts = [describeOne(error, map)];
  while (error instanceof Error && error.cause !== undefined && parts.length <= MAX_CAUSES) {
    error = error.cause;
    parts.push(describeOne(error, map));
  }
  return parts.join("\ncaused by ");
}

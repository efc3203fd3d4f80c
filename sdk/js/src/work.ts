// The tools that work on files, commands and the outside world. docs/tools.md describes each.
import * as hostAgent from "remit:role/agent@0.1.0";
import * as hostDeploy from "remit:role/deploy@0.1.0";
import * as hostEval from "remit:role/eval@0.1.0";
import * as hostExec from "remit:role/exec@0.1.0";
import * as hostFetch from "remit:role/fetch@0.1.0";
import * as hostMcp from "remit:role/mcp@0.1.0";
import * as hostRead from "remit:role/read@0.1.0";
import type { CommandOutput } from "remit:role/types@0.1.0";
import * as hostWrite from "remit:role/write@0.1.0";

import type { Json } from "./brief.ts";
import { call, whole } from "./host.ts";

export type Excerpt = hostRead.Excerpt & { text: string };
export type Output = Omit<CommandOutput, "tests"> & { tests: Json };
export type Lines = [first: number, last: number];

export interface Check {
  name: string;
  passed: boolean;
  detail: Json;
  output: Output;
}

export interface NumberedLine {
  number: number;
  text: string;
}

export interface ChangedFile extends hostEval.ChangedFile {
  /** The file's path after the change or, if the change removes it, before. */
  path: string;
  /** The lines that the change adds, each with its number in the new file. */
  added: NumberedLine[];
  /** The lines that the change removes, each with its number on the base. */
  removed: NumberedLine[];
}

function changedFile(raw: hostEval.ChangedFile): ChangedFile {
  const file: ChangedFile = { ...raw, path: raw.newPath ?? raw.oldPath ?? "", added: [], removed: [] };
  for (const { oldNumber, newNumber, text } of raw.hunks.flatMap((hunk) => hunk.lines)) {
    if (newNumber && !oldNumber) file.added.push({ number: newNumber, text });
    if (oldNumber && !newNumber) file.removed.push({ number: oldNumber, text });
  }
  return file;
}

const decode = (bytes: Uint8Array): string => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
const excerpt = (raw: hostRead.Excerpt): Excerpt => ({ ...raw, text: decode(raw.bytes) });
const output = (raw: CommandOutput): Output => ({ ...raw, tests: JSON.parse(raw.tests) });
const span = (lines?: Lines): hostRead.Span | undefined => lines && { firstLine: lines[0], lastLine: lines[1] };

export const read = {
  files(glob = ""): string[] {
    const paths: string[] = [];
    for (;;) {
      const page = call("read", () => hostRead.listFiles(glob, paths.at(-1)));
      paths.push(...page.paths);
      if (!page.truncated) return paths;
    }
  },
  file: (path: string, lines?: Lines): Excerpt => excerpt(call("read", () => hostRead.readFile(path, span(lines)))),
  /** Like `file`, but gives the text whatever the file's own encoding. */
  text: (path: string, lines?: Lines): Excerpt => excerpt(call("read", () => hostRead.readText(path, span(lines)))),
  /** Like `text`, but gives the file as it was before the subject's change, or before this task's edits. */
  base: (path: string, lines?: Lines): Excerpt => excerpt(call("read", () => hostRead.readBase(path, span(lines)))),
  /** Returns the first 1,000 matching lines. The host runs the pattern, which can't use look-around. */
  search: (regex: string, glob?: string): hostRead.Hit[] => call("read", () => hostRead.search(regex, glob)).hits,
  searchWithContext: (regex: string, glob: string | undefined, lines: number): hostRead.Passage[] =>
    call("read", () => hostRead.searchWithContext(regex, glob, lines)).passages,
  open: (uri: string, lines?: Lines): Excerpt => excerpt(call("read", () => hostRead.open(uri, span(lines)))),
  /** Gives the text of a PDF, DOCX, HTML or text file. `unread` is set if it could not be read whole. */
  document(path: string, lines?: Lines): Omit<hostRead.Document, "excerpt"> & { excerpt: Excerpt } {
    const document = call("read", () => hostRead.readDocument(path, span(lines)));
    return { ...document, excerpt: excerpt(document.excerpt) };
  },
  searchDocuments: (regex: string, glob?: string, lines = 0): hostRead.Passages =>
    call("read", () => hostRead.searchDocuments(regex, glob, lines)),
  /** Of the passages about `name`, gives those that share the most words with `question`. */
  findQuotes: (name: string, question = "", limit = 3): hostRead.Quotes =>
    call("read", () => hostRead.findQuotes(name, question, limit)),
  unreadSources: (): hostRead.UnreadList => call("read", () => hostRead.unreadSources()),
  /** Describes the files for a model. If there are many, it gives their folders with a count for each. */
  overview: (glob = ""): string => call("read", () => hostRead.overview(glob)),
  /** Returns the text of the repository's `AGENTS.md` files, for a model. */
  guidance: (): string => call("read", () => hostRead.guidance()),
  grantedExtras: (): hostRead.Extras => call("read", () => hostRead.grantedExtras()),
  log: (path?: string, after?: string): hostRead.Commits => call("read", () => hostRead.log(path, after)),
  show: (commit: string, path?: string, lines?: Lines): Excerpt =>
    excerpt(call("read", () => hostRead.show(commit, path, span(lines)))),
};

export const write = {
  file(path: string, content: string | Uint8Array): void {
    const bytes = typeof content === "string" ? new TextEncoder().encode(content) : content;
    call("write", () => hostWrite.writeFile(path, bytes));
  },
  /** Like `file`, but a file that exists keeps its encoding and its line ends. */
  text: (path: string, text: string): void => call("write", () => hostWrite.writeText(path, text)),
  replace: (path: string, oldText: string, newText: string): void =>
    call("write", () => hostWrite.replace(path, oldText, newText)),
  replaceAll(pathOrGlob: string, oldText: string, newText: string, wholeWords = false): hostWrite.Replacements[] {
    return call("write", () => hostWrite.replaceAll(pathOrGlob, oldText, newText, wholeWords));
  },
  setExecutable: (path: string, executable = true): void =>
    call("write", () => hostWrite.setExecutable(path, executable)),
  rename: (oldPath: string, newPath: string): void => call("write", () => hostWrite.rename(oldPath, newPath)),
  remove: (path: string): void => call("write", () => hostWrite.remove(path)),
};

/** The `exec` tool, which runs the team's commands in the sandbox. */
export const execute = {
  commands: (): hostExec.Command[] => call("exec", () => hostExec.commands()),
  run(name: string, args: string[] = [], millis?: number): Output {
    const limit = whole(millis);
    if (limit === undefined) return output(call("exec", () => hostExec.exec(name, args)));
    return output(call("exec", () => hostExec.execWithin(name, args, limit)));
  },
};

/** The `eval` tool, which inspects the subject's change and runs the checks on it. */
export const evaluate = {
  diff: (): string => call("eval", () => hostEval.diff()),
  /** Returns the same change as `diff`, as data with line numbers. */
  hunks: (): ChangedFile[] => call("eval", () => hostEval.hunks()).map(changedFile),
  touchPoints: (): Json[] => JSON.parse(call("eval", () => hostEval.touchPoints())),
  runChecks(): Check[] {
    const checks = call("eval", () => hostEval.runChecks());
    return checks.map((check) => ({ ...check, detail: JSON.parse(check.detail), output: output(check.output) }));
  },
};

export const mcp = {
  tools: (): hostMcp.Tool[] => call("mcp", () => hostMcp.tools()),
  call(name: string, given: Json): { content: Json[]; isError: boolean; uri: string } {
    const answer = call("mcp", () => hostMcp.call(name, JSON.stringify(given)));
    return { ...answer, content: JSON.parse(answer.content) };
  },
};

export const agent = {
  describe: (): hostAgent.Description => call("agent", () => hostAgent.describe()),
  /** Gives the role's outside agent a task in words, and waits for it to end. */
  run: (task: string): hostAgent.Outcome => call("agent", () => hostAgent.run(task)),
};

/** The `fetch` tool. JavaScript's global `fetch` has no network access in a role. */
export function fetchPage(url: string): hostFetch.Page & { text: string } {
  const page = call("fetch", () => hostFetch.get(url));
  return { ...page, text: decode(page.body) };
}

export const deploy = (name: string): Output => output(call("deploy", () => hostDeploy.deploy(name)));

// Tools as a model sees them, and the short names by which it cites evidence.
import type { Json } from "./brief.ts";
import shared from "./toolkit.json" with { type: "json" };

export const TEXTS = shared.texts;
export const CONTEXT = shared.context;
export const PROSE = shared.prose;

const names = new Map<string, string>();

/** Throw this from a tool to end the task with an output. */
export class Finished extends Error {
  readonly output: Json;

  constructor(output: Json) {
    super("the task is finished");
    this.output = output;
  }
}

/** A tool for a model. `run` takes its arguments and returns what it is shown. A `Refusal` is shown as an error. */
export interface Tool {
  name: string;
  about: string;
  parameters: Json;
  run: (given: Json) => unknown;
}

/** Builds a schema from names, types and descriptions. `name?` is optional, `type[]` a list, `evidence` a type. */
export function fields(...given: string[][]): Json {
  const schema = (kind: string): Json => {
    if (kind.endsWith("[]")) return { type: "array", items: schema(kind.slice(0, -2)) };
    return kind === "evidence" ? { type: "string", format: "evidence-uri" } : { type: kind };
  };
  const properties = Object.fromEntries(given.map(([name, kind, description]) => [name.replace("?", ""), { ...schema(kind), description }]));
  return { type: "object", properties, required: given.map(([name]) => name).filter((name) => !name.endsWith("?")) };
}

export function standard(name: keyof typeof shared.tools, run: Tool["run"]): Tool {
  return { name, about: shared.tools[name].about, parameters: fields(...shared.tools[name].fields), run };
}

/** Returns the short name, such as `E7`, by which a model sees and cites a piece of evidence. */
export function cite(uri: string): string {
  const name = names.get(uri) ?? `E${names.size + 1}`;
  names.set(uri, name);
  return name;
}

/** Copies a value. `change` sees each part with the key that it is under, and may return a replacement. */
function rewrite(value: Json, change: (part: Json, key: string) => Json, key = ""): Json {
  const changed = change(value, key);
  if (changed !== undefined || value === null || typeof value !== "object") return changed ?? value;
  if (Array.isArray(value)) return value.map((inner) => rewrite(inner, change, key));
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, rewrite(inner, change, name === "items" ? key : name)]));
}

export const shorten = (value: Json): Json => rewrite(value, (part) => (typeof part === "string" && part.startsWith("evidence://") ? cite(part) : undefined));

export function expand(value: Json, keys: Set<string>): Json {
  const uris = new Map([...names].map(([uri, name]) => [name, uri]));
  return rewrite(value, (part, key) => (typeof part === "string" && keys.has(key) ? uris.get(part.replace(/[[\] ]/g, "")) : undefined));
}

/** Rewrites a schema to ask for short names instead of URIs, and adds each affected key to `keys`. */
export function askForNames(schema: Json, keys: Set<string>): Json {
  return rewrite(schema, (part, key) => {
    if (part?.format !== "evidence-uri") return undefined;
    keys.add(key);
    return { type: "string", description: TEXTS.evidence };
  });
}

export function headAndTail(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const cut = `${text.slice(0, limit / 3)}\n[… ${text.length - limit} characters left out …]\n${text.slice((-limit * 2) / 3)}`;
  // The cut may split a surrogate pair, and the host accepts only valid Unicode.
  return cut.replace(/[\ud800-\udfff]/gu, "");
}

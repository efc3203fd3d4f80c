// What a role needs to give a model tools of its own.
import type * as hostModel from "remit:role/model@0.1.0";
import * as hostTask from "remit:role/task@0.1.0";

import type { Json } from "./brief.ts";

/** Throw this from a tool, or between turns, to end the task with an output. */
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

export function toolForHost({ name, about, parameters }: Omit<Tool, "run">): hostModel.Tool {
  return { name, about, parameters: JSON.stringify(parameters) };
}

/** Builds a schema from names, types and descriptions. `name?` is optional, `type[]` a list, `evidence` a type. */
export function fields(...given: string[][]): Json {
  const schema = (kind: string): Json => {
    if (kind.endsWith("[]")) return { type: "array", items: schema(kind.slice(0, -2)) };
    return kind === "evidence" ? { type: "string", format: "evidence-uri" } : { type: kind };
  };
  const property = ([name, kind, description]: string[]) => [name.replace("?", ""), { ...schema(kind), description }];
  const required = given.map(([name]) => name).filter((name) => !name.endsWith("?"));
  return { type: "object", properties: Object.fromEntries(given.map(property)), required };
}

/** Returns the short name, such as `E7`, by which a model sees and cites a piece of evidence. */
export const cite = (uri: string): string => hostTask.cite(uri);

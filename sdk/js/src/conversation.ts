// The model loop. It runs inside the guest, so a model can use only the tools that its role imports.
import * as model from "remit:role/model@0.1.0";

import { type Brief, Failed, type Json } from "./brief.ts";
import { openingMessage, section } from "./briefing.ts";
import { call, holds, Refusal } from "./host.ts";
import { toolsFor } from "./standard.ts";
import { mail, task } from "./team.ts";
import { askForNames, expand, Finished, headAndTail, TEXTS, type Tool } from "./toolkit.ts";

const MAX_RESULT = 40_000;
const MAX_TURNS = 200;
const MAX_IDLE = 3;
const WARN_REPEATS = 2;
const MAX_REPEATS = 5;
const MAX_MAIL = 20;
const TYPES: Record<string, (value: unknown) => boolean> = {
  string: (value) => typeof value === "string",
  boolean: (value) => typeof value === "boolean",
  integer: Number.isInteger,
  array: Array.isArray,
};

function readMail(): string {
  let text = "";
  for (let count = 0; count < MAX_MAIL && holds("mail"); count++) {
    const envelope = mail.receive(0);
    if (!envelope) break;
    text += `\n\n${headAndTail(section("mail", envelope), 4000)}`;
  }
  return text;
}

function parseArguments(text: string, { properties = {}, required = [] }: Json): Json {
  let args: Json;
  try {
    args = JSON.parse(text);
  } catch (error) {
    throw new Refusal(`the arguments are not JSON (${error}); send the call again`);
  }
  if (typeof args !== "object" || args === null || Array.isArray(args)) throw new Refusal("the arguments must be a JSON object");
  for (const [key, { type }] of Object.entries<Json>(properties)) {
    const value = args[key] ?? undefined;
    if (value === undefined && required.includes(key)) throw new Refusal(`\`${key}\` is missing`);
    if (value !== undefined && TYPES[type]?.(value) === false) throw new Refusal(`\`${key}\` must be of type ${type}`);
  }
  return args;
}

/** The model loop. It offers a model the role's tools and `extra`, and runs until it delivers or gives up. */
export class Conversation {
  readonly #prompt: string;
  readonly #turns: number;
  readonly #tools: Map<string, Tool & { evidence: Set<string> }>;
  #opening: string;

  constructor(brief: Brief, prompt: string, extra: Tool[] = []) {
    this.#prompt = `${prompt.trim()}\n\n${TEXTS.rules}\n${brief.config.instructions ?? ""}`;
    this.#turns = brief.config["max-turns"] ?? MAX_TURNS;
    this.#tools = new Map([...toolsFor(brief), ...extra].map((tool) => [tool.name, { ...tool, evidence: new Set() }]));
    this.#opening = openingMessage(brief);
  }

  /** Adds a section to the first message, which is kept in full even when the history has to be shortened. */
  knowing(tag: string, what: Json): this {
    this.#opening += section(tag, what);
    return this;
  }

  run(): Json {
    const described = [...this.#tools.values()].map(({ name, about, parameters, evidence }) => ({ name, about, parameters: JSON.stringify(askForNames(parameters, evidence)) }));
    const chat = call("model", () => model.Chat.start(this.#prompt, described, "{}"));
    const seen = new Set<string>();
    let turn: model.Turn = { tag: "say", val: this.#opening + readMail() };
    let [repeats, idle] = [0, 0];
    for (let count = 0; count < this.#turns; count++) {
      const reply: model.Reply = call("model", () => chat.send(turn));
      idle = reply.calls.length > 0 ? 0 : idle + 1;
      if (idle >= MAX_IDLE) throw new Failed(`the model called no tool ${idle} times in a row; it last said: ${headAndTail(reply.text, 300)}`);
      const results: model.ToolResult[] = [];
      for (const toolCall of reply.calls) {
        let [text, isError] = ["", false];
        try {
          text = this.#call(toolCall, results.some((result) => result.isError));
        } catch (error) {
          if (error instanceof Finished) return error.output;
          if (!(error instanceof Refusal)) throw error;
          [text, isError] = [error.message, true];
        }
        // When looking for repeated calls, ignore digits in the result, because timings vary.
        const fingerprint = [toolCall.name, toolCall.arguments, text.replace(/\d/g, "")].join("\0");
        repeats = seen.has(fingerprint) ? repeats + 1 : 0;
        seen.add(fingerprint);
        results.push({ call: toolCall.id, text: headAndTail(text, MAX_RESULT) + (repeats >= WARN_REPEATS ? TEXTS.repeated : ""), isError });
      }
      if (results.length === 0) {
        turn = { tag: "say", val: (reply.truncated ? TEXTS.cut_off : TEXTS.no_call) + readMail() };
        continue;
      }
      if (repeats >= MAX_REPEATS + results.length - 1) throw new Failed("the model went in circles, making the same call again and again with the same result");
      results[results.length - 1].text += readMail();
      turn = { tag: "results", val: results };
    }
    throw new Failed(`the model had not finished after ${this.#turns} turns`);
  }

  #call(toolCall: model.Call, failedBefore: boolean): string {
    const tool = this.#tools.get(toolCall.name);
    if (!tool) throw new Refusal(`there is no tool \`${toolCall.name}\`; yours are ${[...this.#tools.keys()].join(", ")}`);
    if (failedBefore && ["deliver", "approve"].includes(toolCall.name)) throw new Refusal(TEXTS.after_failure);
    const args = parseArguments(toolCall.arguments, tool.parameters);
    task.progress(`${toolCall.name} ${args.path ?? ""}`.trim());
    const result = tool.run(expand(args, tool.evidence)) ?? "done";
    return typeof result === "string" ? result : JSON.stringify(result);
  }
}

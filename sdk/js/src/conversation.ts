// The model loop. It runs inside the guest, so a model can call nothing that its role doesn't import.
import * as model from "remit:role/model@0.1.0";

import { type Brief, Failed, type Json } from "./brief.ts";
import { call, holds, Refusal } from "./host.ts";
import { toolsFor } from "./standard.ts";
import { mail, task } from "./team.ts";
import { askForNames, CONTEXT, expand, Finished, headAndTail, shorten, TEXTS, type Tool } from "./toolkit.ts";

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

function section(tag: string, value: Json): string {
  if (!value || Object.keys(value).length === 0) return "";
  return `<${tag}>\n${typeof value === "string" ? value : JSON.stringify(shorten(value), null, 2)}\n</${tag}>\n\n`;
}

function tell({ goal, constraints, items, paths, input, context }: Brief): string {
  return [
    section("task", goal),
    section("users_ticket", context.ticket !== goal && context.ticket),
    section("constraints_that_bind_you", constraints.join("\n")),
    section("items_to_cover_each_exactly_once", items),
    section("only_paths_you_may_change", paths),
    section("handed_to_you", input),
    section("acceptance_checks_before_any_work", context.checks),
    ...CONTEXT.map(([key, tag]) => section(tag, context[key])),
    section("reproduction", context.reproduction && TEXTS.reproduction),
  ].join("");
}

function inbox(): string {
  let told = "";
  for (let count = 0; count < MAX_MAIL && holds("mail"); count++) {
    const envelope = mail.receive(0);
    if (!envelope) break;
    told += `\n\n${headAndTail(section("mail", envelope), 4000)}`;
  }
  return told;
}

function parse(text: string, { properties = {}, required = [] }: Json): Json {
  let given: Json;
  try {
    given = JSON.parse(text);
  } catch (error) {
    throw new Refusal(`the arguments are not JSON (${error}); send the call again`);
  }
  if (typeof given !== "object" || given === null || Array.isArray(given)) throw new Refusal("the arguments must be a JSON object");
  for (const [key, { type }] of Object.entries<Json>(properties)) {
    const value = given[key] ?? undefined;
    if (value === undefined && required.includes(key)) throw new Refusal(`\`${key}\` is missing`);
    if (value !== undefined && TYPES[type]?.(value) === false) throw new Refusal(`\`${key}\` must be of type ${type}`);
  }
  return given;
}

/** A prompt, run until the model delivers or gives up. The model gets the role's own tools, and `extra`. */
export class Conversation {
  readonly #prompt: string;
  readonly #turns: number;
  readonly #tools: Map<string, Tool & { evidence: Set<string> }>;
  #opening: string;

  constructor(brief: Brief, prompt: string, extra: Tool[] = []) {
    this.#prompt = `${prompt.trim()}\n\n${TEXTS.rules}\n${brief.config.instructions ?? ""}`;
    this.#turns = brief.config["max-turns"] ?? MAX_TURNS;
    this.#tools = new Map([...toolsFor(brief), ...extra].map((tool) => [tool.name, { ...tool, evidence: new Set() }]));
    this.#opening = tell(brief);
  }

  /** Adds to the first message, which survives a full context. */
  knowing(tag: string, what: Json): this {
    this.#opening += section(tag, what);
    return this;
  }

  run(): Json {
    const described = [...this.#tools.values()].map(({ name, about, parameters, evidence }) => ({ name, about, parameters: JSON.stringify(askForNames(parameters, evidence)) }));
    const chat = call("model", () => model.Chat.start(this.#prompt, described, "{}"));
    const seen = new Set<string>();
    let turn: model.Turn = { tag: "say", val: this.#opening + inbox() };
    let [repeats, idle] = [0, 0];
    for (let count = 0; count < this.#turns; count++) {
      const reply: model.Reply = call("model", () => chat.send(turn));
      idle = reply.calls.length > 0 ? 0 : idle + 1;
      if (idle >= MAX_IDLE) throw new Failed(`the model called no tool ${idle} times in a row; it last said: ${headAndTail(reply.text, 300)}`);
      const results: model.ToolResult[] = [];
      for (const made of reply.calls) {
        let [text, isError] = ["", false];
        try {
          text = this.#call(made, results.some((result) => result.isError));
        } catch (error) {
          if (error instanceof Finished) return error.output;
          if (!(error instanceof Refusal)) throw error;
          [text, isError] = [error.message, true];
        }
        // Digits don't count in a result, as timings differ where nothing else does.
        const fingerprint = [made.name, made.arguments, text.replace(/\d/g, "")].join("\0");
        repeats = seen.has(fingerprint) ? repeats + 1 : 0;
        seen.add(fingerprint);
        results.push({ call: made.id, text: headAndTail(text, MAX_RESULT) + (repeats >= WARN_REPEATS ? TEXTS.repeated : ""), isError });
      }
      if (results.length === 0) {
        turn = { tag: "say", val: (reply.truncated ? TEXTS.cut_off : TEXTS.no_call) + inbox() };
        continue;
      }
      if (repeats >= MAX_REPEATS + results.length - 1) throw new Failed("the model went in circles, making the same call again and again with the same result");
      results[results.length - 1].text += inbox();
      turn = { tag: "results", val: results };
    }
    throw new Failed(`the model had not finished after ${this.#turns} turns`);
  }

  #call(made: model.Call, failedBefore: boolean): string {
    const tool = this.#tools.get(made.name);
    if (!tool) throw new Refusal(`there is no tool \`${made.name}\`; yours are ${[...this.#tools.keys()].join(", ")}`);
    if (failedBefore && ["deliver", "approve"].includes(made.name)) throw new Refusal(TEXTS.after_failure);
    const given = parse(made.arguments, tool.parameters);
    task.progress(`${made.name} ${given.path ?? ""}`.trim());
    const result = tool.run(expand(given, tool.evidence)) ?? "done";
    return typeof result === "string" ? result : JSON.stringify(result);
  }
}

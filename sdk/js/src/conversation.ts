// Has a model do a task, through the host's model loop.
import * as hostModel from "remit:role/model@0.1.0";

import { type Brief, briefForHost, failureFromHost, type Json, jsonText } from "./brief.ts";
import { call, Refusal } from "./host.ts";
import { Finished, type Tool, toolForHost } from "./toolkit.ts";

/** One reply of the model, whose calls have all been run. `number` is counted from 1. */
export type Turn = hostModel.FinishedTurn;

/** Offers a model the role's tools and `extra`, and runs its calls until it delivers or gives up. */
export class Conversation {
  readonly #brief: Brief;
  readonly #prompt: string;
  readonly #ownTools: Map<string, Tool>;
  readonly #background: hostModel.Section[] = [];
  readonly #sections: hostModel.Section[] = [];
  #standardTools?: string[];
  #stepIn?: (turn: Turn) => string | void;

  constructor(brief: Brief, prompt: string, extra: Tool[] = []) {
    this.#brief = brief;
    this.#prompt = prompt;
    this.#ownTools = new Map(extra.map((tool) => [tool.name, tool]));
  }

  /** Adds a section to the first message, which is kept in full even when the history has to be shortened. */
  knowing(tag: string, what: Json): this {
    this.#sections.push({ tag, value: jsonText(what) });
    return this;
  }

  /** Like `knowing`, for what is the same in every task. It comes first, where a provider can cache it. */
  withBackground(tag: string, what: Json): this {
    this.#background.push({ tag, value: jsonText(what) });
    return this;
  }

  /** Offers only these standard tools. A name is a tool's, such as `read_file`, or one from role.toml. */
  withStandardTools(...names: string[]): this {
    this.#standardTools = names;
    return this;
  }

  /** Calls `stepIn` after each reply that doesn't end the task. Text that it returns is told to the model. */
  betweenTurns(stepIn: (turn: Turn) => string | void): this {
    this.#stepIn = stepIn;
    return this;
  }

  /** Returns the task's output, or throws its failure. */
  run(): Json {
    const setup = {
      prompt: this.#prompt,
      background: this.#background,
      sections: this.#sections,
      standardTools: this.#standardTools,
      ownTools: [...this.#ownTools.values()].map(toolForHost),
      options: "{}",
    };
    const conversation = call("model", () => hostModel.Conversation.start(briefForHost(this.#brief), setup));
    try {
      return this.#drive(conversation);
    } catch (error) {
      if (error instanceof Finished) return error.output;
      throw error;
    }
  }

  #drive(conversation: hostModel.Conversation): Json {
    for (;;) {
      const step = call("model", () => conversation.next());
      if (step.tag === "ended") {
        if (step.val.tag === "err") throw failureFromHost(step.val.val);
        return JSON.parse(step.val.val);
      }
      if (step.tag === "own-call") {
        const { text, isError } = this.#answer(step.val);
        call("model", () => conversation.answer(text, isError));
      } else {
        const text = this.#stepIn?.(step.val);
        if (typeof text === "string" && text !== "") call("model", () => conversation.say(text));
      }
    }
  }

  #answer(ownCall: hostModel.Call): { text: string; isError: boolean } {
    try {
      const result = this.#ownTools.get(ownCall.name)?.run(JSON.parse(ownCall.arguments)) ?? "done";
      return { text: typeof result === "string" ? result : JSON.stringify(result), isError: false };
    } catch (error) {
      if (error instanceof Refusal) return { text: error.message, isError: true };
      throw error;
    }
  }
}

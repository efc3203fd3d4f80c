// A bare exchange of messages with the role's model, for a role that runs a loop of its own.
import * as hostModel from "remit:role/model@0.1.0";

import type { Json } from "./brief.ts";
import { call } from "./host.ts";
import { type Tool, toolForHost } from "./toolkit.ts";

export type Reply = Omit<hostModel.Reply, "detail"> & { detail: Json };
export type ToolResult = hostModel.ToolResult;

/** The model is told of the `offered` tools, but running its calls is left to the role. */
export class Chat {
  readonly #chat: hostModel.Chat;

  constructor(system: string, offered: Omit<Tool, "run">[] = []) {
    this.#chat = call("model", () => hostModel.Chat.start(system, offered.map(toolForHost), "{}"));
  }

  /** Sends a text, or the results of the last reply's calls, and waits for the model's reply. */
  send(message: string | ToolResult[]): Reply {
    const turn: hostModel.Turn =
      typeof message === "string" ? { tag: "say", val: message } : { tag: "results", val: message };
    const reply = call("model", () => this.#chat.send(turn));
    return { ...reply, detail: JSON.parse(reply.detail) };
  }
}

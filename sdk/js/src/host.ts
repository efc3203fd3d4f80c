// Calls the generated bindings, and turns their errors into `Refusal`s.
import type * as types from "remit:role/types@0.1.0";

import type { Json } from "./brief.ts";

/** The `tools` of role.toml, which the build substitutes for this name. */
declare const REMIT_TOOLS: string[];

const holds = (tool: string): boolean => tool === "task" || REMIT_TOOLS.includes(tool);

/** A tool refused a call. */
export class Refusal extends Error {
  readonly code: types.ErrorCode;
  readonly detail: Json;

  constructor(message: string, code: types.ErrorCode = "invalid", detail: Json = null) {
    super(message);
    this.code = code;
    this.detail = detail;
  }
}

export function call<T>(tool: string, act: () => T): T {
  if (!holds(tool)) throw new Error(`this role has no tool \`${tool}\`; add it to \`tools\` in role.toml`);
  try {
    return act();
  } catch (error) {
    const refusal = (error as { payload?: types.Error }).payload;
    throw refusal ? new Refusal(refusal.message, refusal.code, JSON.parse(refusal.detail)) : error;
  }
}

export function whole(number?: number): bigint | undefined {
  return number === undefined ? undefined : BigInt(Math.round(number));
}

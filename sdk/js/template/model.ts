// A role that a model drives. The model's tools are those in role.toml.
import { type Brief, Conversation, type Json } from "remit";

import prompt from "./prompt.md";

export function work(brief: Brief): Json {
  return new Conversation(brief, prompt).run();
}

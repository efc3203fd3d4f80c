/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/task@0.1.0' {
  /**
   * Report what the role is doing now.
   */
  export function progress(note: string): void;
  /**
   * Get what is left of this task's budget.
   */
  export function remaining(): Budget;
  /**
   * Check whether an output would be accepted, without delivering it.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function checkOutput(output: Json): void;
  /**
   * Get the short name, such as `E7`, by which this role's model sees and cites a piece of evidence.
   */
  export function cite(uri: EvidenceUri): string;
  /**
   * Put a brief into words, as a `conversation` tells it to a model.
   */
  export function inWords(brief: Brief): string;
  export type Brief = import('remit:role/types@0.1.0').Brief;
  export type Budget = import('remit:role/types@0.1.0').Budget;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type EvidenceUri = import('remit:role/types@0.1.0').EvidenceUri;
  export type Json = import('remit:role/types@0.1.0').Json;
}

/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/role@0.1.0' {
  /**
   * Offer to take the task, or decline with a reason. This runs in an instance of its own, and can't use tools:
   * calling one declines the task.
   *
   * @throws {string} To return the error of the result, throw it, or an `Error` that has it as its `payload`.
   */
  export function bid(brief: Brief): Offer;
  /**
   * Do the task, and return its output or a failure. The host reports either one to the creditor.
   *
   * @throws {Failure} To return the error of the result, throw it, or an `Error` that has it as its `payload`.
   */
  export function work(brief: Brief): Json;
  export type Brief = import('remit:role/types@0.1.0').Brief;
  export type Failure = import('remit:role/types@0.1.0').Failure;
  export type Json = import('remit:role/types@0.1.0').Json;
  /**
   * `cost` is the expected number of tokens for one attempt. `confidence` is its chance of success, from 0 to 1.
   */
  export interface Offer {
    cost: number,
    confidence: number,
  }
}

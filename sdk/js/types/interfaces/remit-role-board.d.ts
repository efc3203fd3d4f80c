/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/board@0.1.0' {
  /**
   * List every task, with the role that has it, its state, and what it is waiting for.
   */
  export function plan(): Json;
  /**
   * Claim an item. Only one task's claim returns true. A claim is released if the task that holds it fails.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function claim(item: string): boolean;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type Json = import('remit:role/types@0.1.0').Json;
}

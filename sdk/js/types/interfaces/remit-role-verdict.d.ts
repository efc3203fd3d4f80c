/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/verdict@0.1.0' {
  /**
   * Attach a comment on one line to the verdict that this task gives next. `line` is a line's `new-number` in
   * `eval.hunks` or, with `on-base`, its `old-number`. It may also be a line of a file that the change leaves alone.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function comment(path: string, line: number, text: string, onBase: boolean): void;
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function approve(reason: string): void;
  /**
   * `decision` is a key of the team's `[decides]` table. The rejection goes to the owner of that decision.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function reject(decision: string, failingCheck: string, whatWouldSettleIt: string): void;
  export type Error = import('remit:role/types@0.1.0').Error;
}

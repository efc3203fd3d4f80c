/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/merge@0.1.0' {
  /**
   * Land the change of a task below the caller, and wait for the gate's answer.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function land(task: TaskId): Landing;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type Json = import('remit:role/types@0.1.0').Json;
  export type TaskId = import('remit:role/types@0.1.0').TaskId;
  /**
   * Why the gate refused. If `check` is `touch-points`, order another review. Otherwise, revise the task.
   */
  export interface Refusal {
    check: string,
    detail: Json,
  }
  export type Landing = LandingLanded | LandingRefused;
  export interface LandingLanded {
    tag: 'landed',
    val: string,
  }
  export interface LandingRefused {
    tag: 'refused',
    val: Refusal,
  }
}

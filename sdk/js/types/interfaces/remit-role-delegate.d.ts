/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/delegate@0.1.0' {
  /**
   * List the jobs that this role may order, each with its schemas.
   */
  export function jobs(): Json;
  /**
   * Create one task.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function assign(order: Order): TaskId;
  /**
   * Create several tasks: either all of them, or none. Their items must divide the caller's items exactly. Two
   * tasks that may write the same path must be ordered one after the other.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function split(orders: Array<Order>): Array<TaskId>;
  /**
   * Redo a finished task on the current head. The new task starts from the old draft, and is told what was wrong.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function revise(task: TaskId, note: string): TaskId;
  /**
   * Wait for a report or for mail. Returns `idle` when no task is left to report.
   */
  export function wait(timeoutMs: bigint | undefined): News;
  /**
   * Cancel a task and all of its subtasks. Its creditor gets a report, unless the creditor is the caller.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function cancel(task: TaskId, reason: string): void;
  export type Budget = import('remit:role/types@0.1.0').Budget;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type Failure = import('remit:role/types@0.1.0').Failure;
  export type Json = import('remit:role/types@0.1.0').Json;
  export type TaskId = import('remit:role/types@0.1.0').TaskId;
  /**
   * A request for a new task. Most of its fields become that task's brief.
   */
  export interface Order {
    /**
     * Every role that does this job may bid.
     */
    job: string,
    goal: string,
    input: Json,
    /**
     * Each item must belong to the caller, and no other open task may hold it.
     */
    items: Array<string>,
    paths: Array<string>,
    /**
     * These are added to the constraints that the task inherits.
     */
    constraints: Array<string>,
    budget: Budget,
    /**
     * Start only once these tasks are achieved and their changes have landed. Within a `split`, "#2" names the
     * second order.
     */
    after: Array<TaskId>,
    subject?: TaskId,
    /**
     * See `schemas/order-options.json`.
     */
    options: Json,
  }
  /**
   * A verdict as the host recorded it, whatever the verifier's output says. `owner-job` is the job that a
   * rejection is addressed to.
   */
  export interface Review {
    approved: boolean,
    ownerJob?: string,
    detail: Json,
  }
  /**
   * What an achieved task hands to its creditor.
   */
  export interface Delivery {
    output: Json,
    hasChange: boolean,
    review?: Review,
  }
  /**
   * How a subtask ended.
   */
  export interface Report {
    task: TaskId,
    outcome: Result<Delivery, Failure>,
    detail: Json,
  }
  /**
   * Why `wait` returned.
   */
  export type News = NewsReport | NewsMail | NewsTimeout | NewsIdle;
  export interface NewsReport {
    tag: 'report',
    val: Report,
  }
  export interface NewsMail {
    tag: 'mail',
  }
  export interface NewsTimeout {
    tag: 'timeout',
  }
  export interface NewsIdle {
    tag: 'idle',
  }
  export type Result<T, E> = { tag: 'ok', val: T } | { tag: 'err', val: E };
}

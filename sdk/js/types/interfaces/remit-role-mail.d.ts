/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/mail@0.1.0' {
  /**
   * Send a request, and return its id.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function request(to: string, topic: string, payload: Json): string;
  /**
   * Answer the request whose id is `reply-to`.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function respond(replyTo: string, payload: Json): string;
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function broadcast(topic: string, payload: Json): string;
  /**
   * Wait for the next envelope. Returns none if the timeout passes first.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function receive(timeoutMs: bigint | undefined): Envelope | undefined;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type Json = import('remit:role/types@0.1.0').Json;
  /**
   * Only the host sends the last two. `unanswered` says that a request will get no response, and `notice` says
   * that a change has landed, a task has ended, or a person has given an instruction.
   * # Variants
   * 
   * ## `"request"`
   * 
   * ## `"response"`
   * 
   * ## `"broadcast"`
   * 
   * ## `"unanswered"`
   * 
   * ## `"notice"`
   */
  export type Kind = "request" | "response" | "broadcast" | "unanswered" | "notice";
  /**
   * The host fills in `id` and `sender`.
   */
  export interface Envelope {
    id: string,
    sender: string,
    to: string,
    kind: Kind,
    topic: string,
    payload: Json,
    replyTo?: string,
  }
}

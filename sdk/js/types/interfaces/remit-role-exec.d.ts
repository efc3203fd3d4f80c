/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/exec@0.1.0' {
  /**
   * List the commands that this role may run.
   */
  export function commands(): Array<Command>;
  /**
   * Run a command. No shell interprets the arguments.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function exec(name: string, args: Array<string>): CommandOutput;
  /**
   * Like `exec`, but stop the command after `timeout-ms`, if that is sooner than its own limit.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function execWithin(name: string, args: Array<string>, timeoutMs: bigint): CommandOutput;
  export type CommandOutput = import('remit:role/types@0.1.0').CommandOutput;
  export type Error = import('remit:role/types@0.1.0').Error;
  export interface Command {
    name: string,
    about: string,
    takesArgs: boolean,
  }
}

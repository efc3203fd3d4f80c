/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/deploy@0.1.0' {
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function deploy(name: string): CommandOutput;
  export type CommandOutput = import('remit:role/types@0.1.0').CommandOutput;
  export type Error = import('remit:role/types@0.1.0').Error;
}

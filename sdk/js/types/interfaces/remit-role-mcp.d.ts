/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/mcp@0.1.0' {
  export function tools(): Array<Tool>;
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function call(name: string, arguments: Json): Answer;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type EvidenceUri = import('remit:role/types@0.1.0').EvidenceUri;
  export type Json = import('remit:role/types@0.1.0').Json;
  export interface Tool {
    name: string,
    about: string,
    parameters: Json,
  }
  /**
   * `content` is the list of parts that the server gave. The host adds a `text` to each that has none.
   */
  export interface Answer {
    content: Json,
    isError: boolean,
    uri: EvidenceUri,
  }
}

/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/fetch@0.1.0' {
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function get(url: string): Page;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type EvidenceUri = import('remit:role/types@0.1.0').EvidenceUri;
  export interface Page {
    status: number,
    mediaType: string,
    body: Uint8Array,
    uri: EvidenceUri,
  }
}

/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/escalate@0.1.0' {
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function escalate(decision: string, question: string, choices: Array<string>, evidence: Array<EvidenceUri>): Ruling;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type EvidenceUri = import('remit:role/types@0.1.0').EvidenceUri;
  export interface Ruling {
    by: string,
    choice?: string,
    reason: string,
  }
}

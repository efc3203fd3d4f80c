/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/eval@0.1.0' {
  /**
   * Get the subject's change as a diff.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function diff(): string;
  /**
   * Get the same change as data, with line numbers.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function hunks(): Array<ChangedFile>;
  /**
   * List the places where the change overlaps work that landed after it was begun.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function touchPoints(): Json;
  /**
   * Run the team's checks on the change, merged with the head.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function runChecks(): Array<Check>;
  export type CommandOutput = import('remit:role/types@0.1.0').CommandOutput;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type Json = import('remit:role/types@0.1.0').Json;
  /**
   * The result of one check. `passed` means that the check would let the change land.
   */
  export interface Check {
    name: string,
    passed: boolean,
    detail: Json,
    output: CommandOutput,
  }
  /**
   * A line of a hunk, without its line end. Lines are counted from 1. An added line has no `old-number`, and a
   * removed one has no `new-number`.
   */
  export interface Line {
    oldNumber?: number,
    newNumber?: number,
    text: string,
  }
  /**
   * Changed lines that are close together, with up to three unchanged lines on each side.
   */
  export interface Hunk {
    lines: Array<Line>,
  }
  /**
   * A file that the change touches. A new file has no `old-path`, a removed one has no `new-path`, and a renamed one
   * has two that differ. It has no hunks if only its name or its mode changes.
   */
  export interface ChangedFile {
    oldPath?: string,
    newPath?: string,
    hunks: Array<Hunk>,
  }
}

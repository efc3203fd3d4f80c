/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/write@0.1.0' {
  /**
   * Write these bytes, with the line ends that `.gitattributes` asks for. A new file that starts with `#!/` is executable.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function writeFile(path: string, bytes: Uint8Array): void;
  /**
   * Like `write-file`, but a file that exists keeps its encoding, its byte order mark and its line ends.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function writeText(path: string, text: string): void;
  /**
   * Replace `old-text`, which must occur exactly once. If it occurs several times, the error says where.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function replace(path: string, oldText: string, newText: string): void;
  /**
   * Replace every `old-text` in one file, or in all the text files that match a glob. With `whole-words`, leave it
   * where it is part of a longer word. If any of the files can't be edited, none is.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function replaceAll(pathOrGlob: string, oldText: string, newText: string, wholeWords: boolean): Array<Replacements>;
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function setExecutable(path: string, executable: boolean): void;
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function rename(oldPath: string, newPath: string): void;
  /**
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function remove(path: string): void;
  export type Error = import('remit:role/types@0.1.0').Error;
  export interface Replacements {
    path: string,
    count: number,
  }
}

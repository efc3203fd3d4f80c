/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/read@0.1.0' {
  /**
   * List the paths that match a glob. If the listing is truncated, pass its last path as `after` to get more.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function listFiles(glob: string, after: string | undefined): Listing;
  /**
   * Read a file's exact bytes, or those of some of its lines.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function readFile(path: string, lines: Span | undefined): Excerpt;
  /**
   * Like `read-file`, but give a UTF-16 file's text as UTF-8, and leave out a byte order mark.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function readText(path: string, lines: Span | undefined): Excerpt;
  /**
   * Like `read-text`, but give the file as it was before the subject's change, or before this task's own edits.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function readBase(path: string, lines: Span | undefined): Excerpt;
  /**
   * Find the lines that match a regular expression, which can't use look-around.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function search(regex: string, glob: string | undefined): Hits;
  /**
   * Like `search`, with up to `lines` lines on each side of a hit.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function searchWithContext(regex: string, glob: string | undefined, lines: number): Passages;
  /**
   * Open a piece of evidence, such as one that another agent cited. This role must be allowed to read its source.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function open(uri: EvidenceUri, lines: Span | undefined): Excerpt;
  /**
   * Describe the files that match a glob, for a model. If there are many, it gives their folders with a count for each.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function overview(glob: string): string;
  /**
   * Get the text of the repository's `AGENTS.md` files, for a model. A task with a subject gets those of the run's
   * base, so that no change is judged by instructions that it wrote.
   */
  export function guidance(): string;
  /**
   * Say what else this role's grant lets it read. The functions above reach a dependency by a path or a glob that
   * starts with one of its folders.
   */
  export function grantedExtras(): Extras;
  /**
   * List the commits that led to the run's base, newest first. With `path`, list only those that changed that file
   * or folder. If the list is truncated, pass its last id as `after` to get more.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function log(path: string | undefined, after: string | undefined): Commits;
  /**
   * Read one of those commits as its message and its diff. With `path`, read that file as it was in the commit.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function show(commit: string, path: string | undefined, lines: Span | undefined): Excerpt;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type EvidenceUri = import('remit:role/types@0.1.0').EvidenceUri;
  /**
   * A range of lines, counted from 1, that includes both ends.
   */
  export interface Span {
    firstLine: number,
    lastLine: number,
  }
  export interface Excerpt {
    path?: string,
    firstLine: number,
    totalLines: number,
    bytes: Uint8Array,
    truncated: boolean,
    uri: EvidenceUri,
  }
  export interface Hit {
    path: string,
    line: number,
    text: string,
    uri: EvidenceUri,
  }
  export interface Hits {
    hits: Array<Hit>,
    truncated: boolean,
  }
  export interface Listing {
    paths: Array<string>,
    truncated: boolean,
  }
  /**
   * A hit, with the lines before and after it.
   */
  export interface Passage {
    hit: Hit,
    before: Array<string>,
    after: Array<string>,
  }
  export interface Passages {
    passages: Array<Passage>,
    truncated: boolean,
  }
  /**
   * `date` is in RFC 3339. `paths` has the first 50 files that the commit changed and this role may read.
   */
  export interface Commit {
    id: string,
    author: string,
    date: string,
    message: string,
    paths: Array<string>,
  }
  export interface Commits {
    commits: Array<Commit>,
    truncated: boolean,
  }
  /**
   * What the role may read besides its view. `dependencies` are the folders that hold their source.
   */
  export interface Extras {
    history: boolean,
    dependencies: Array<string>,
  }
}

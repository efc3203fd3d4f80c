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
   * Find the lines that match a regular expression, which can't use look-around. `truncated` means that there are
   * over 1,000, or that there may be more in a file that is too large to read.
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
   * Read the text of a PDF, DOCX, HTML or text file. A heading starts with `#`, a table's row with `|`, and each page
   * after the first with a form feed.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function readDocument(path: string, lines: Span | undefined): Document;
  /**
   * Like `search-with-context`, in the text that `read-document` gives.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function searchDocuments(regex: string, glob: string | undefined, lines: number): Passages;
  /**
   * Of the passages about `name` in that text, give up to `limit` that share the most words with `question`, best
   * first. This uses an index, so asking for each of many names is cheap.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function findQuotes(name: string, question: string, limit: number): Quotes;
  /**
   * List the files that those three functions can't read whole. What they don't find may be in one of these.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function unreadSources(): UnreadList;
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
  /**
   * A file that was not read whole. `cause` is `scanned`, `encrypted`, `damaged`, `too-large`, `undecodable`,
   * `unsupported` or `inaccessible`. More causes may be added.
   */
  export interface UnreadSource {
    path: string,
    cause: string,
    detail: string,
  }
  /**
   * `count` is how many there are. `sources` has the first 1,000.
   */
  export interface UnreadList {
    sources: Array<UnreadSource>,
    count: number,
  }
  /**
   * As much of a document's text as could be read. `place` is like "page 3" or "paragraphs 4-9".
   */
  export interface Document {
    excerpt: Excerpt,
    place?: string,
    unread?: UnreadSource,
  }
  /**
   * A passage of a source. `sentence` is the sentence or row of it that fits the question best. `value` is the cell
   * or the labelled part of that which does, or else all of it.
   */
  export interface Quote {
    path: string,
    text: string,
    sentence: string,
    value: string,
    score: number,
    uri: EvidenceUri,
  }
  /**
   * `is-mentioned` says whether any passage is about the name. `keywords` are the words that were looked for.
   */
  export interface Quotes {
    quotes: Array<Quote>,
    isMentioned: boolean,
    keywords: Array<string>,
  }
}

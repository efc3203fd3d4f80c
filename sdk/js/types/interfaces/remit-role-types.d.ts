declare module 'remit:role/types@0.1.0' {
  /**
   * JSON text.
   */
  export type Json = string;
  /**
   * A task's id, such as `t3`. The host assigns all ids.
   */
  export type TaskId = string;
  /**
   * A link to something that the host recorded: lines of a file, a web page, or a command's output.
   */
  export type EvidenceUri = string;
  /**
   * # Variants
   * 
   * ## `"denied"`
   * 
   * ## `"not-found"`
   * 
   * ## `"invalid"`
   * 
   * ## `"conflict"`
   * 
   * ## `"too-large"`
   * 
   * ## `"exhausted"`
   * 
   * ## `"unavailable"`
   */
  export type ErrorCode = "denied" | "not-found" | "invalid" | "conflict" | "too-large" | "exhausted" | "unavailable";
  /**
   * A tool's refusal. It is returned as a value and never traps, so a role can handle it or show it to its model.
   */
  export interface Error {
    code: ErrorCode,
    message: string,
    detail: Json,
  }
  /**
   * Limits on time and model tokens.
   */
  export interface Budget {
    seconds?: bigint,
    tokens?: bigint,
  }
  /**
   * Everything that a role is told about its task.
   */
  export interface Brief {
    id: TaskId,
    /**
     * The kind of work, as the team file names it.
     */
    job: string,
    /**
     * The task that ordered this one, and gets its report. A run's first task has none.
     */
    creditor?: TaskId,
    /**
     * The finished task that this one is to review, if any.
     */
    subject?: TaskId,
    goal: string,
    /**
     * The task's input, which the host has checked against the `takes` schema.
     */
    input: Json,
    /**
     * The items that this task must cover. Its output's `items` object must have exactly these keys.
     */
    items: Array<string>,
    /**
     * The paths that this task may change, as globs. Empty means any that the role's grant allows.
     */
    paths: Array<string>,
    /**
     * Rules that the work must respect. Every subtask inherits them word for word.
     */
    constraints: Array<string>,
    /**
     * The JSON Schema that the output must meet.
     */
    returns: Json,
    budget: Budget,
    /**
     * The role's own settings from the team file.
     */
    config: Json,
    /**
     * What the host adds: the user's goal, earlier attempts, the subject's delivery, a rejection or conflict
     * to resolve, a question to rule on, and the results of the tasks that this one waited for.
     * See `schemas/context.json`.
     */
    context: Json,
  }
  /**
   * The ways for a task to end without an output, each with a reason. The host tells the task's creditor, and
   * every task that depends on it.
   */
  export type Failure = FailureAlreadyDone | FailureImpossible | FailureIrrelevant | FailureFailed;
  export interface FailureAlreadyDone {
    tag: 'already-done',
    val: string,
  }
  export interface FailureImpossible {
    tag: 'impossible',
    val: string,
  }
  export interface FailureIrrelevant {
    tag: 'irrelevant',
    val: string,
  }
  export interface FailureFailed {
    tag: 'failed',
    val: string,
  }
  /**
   * The result of a command. `tests` holds the parsed test results, and `uri` cites the output as evidence.
   */
  export interface CommandOutput {
    exitCode?: number,
    timedOut: boolean,
    text: string,
    truncated: boolean,
    tests: Json,
    uri: EvidenceUri,
  }
}

/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/agent@0.1.0' {
  export function describe(): Description;
  /**
   * Give the agent a task in words, and wait for it to end. What it leaves in its copy goes into the draft.
   *
   * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
   */
  export function run(task: string): Outcome;
  export type CommandOutput = import('remit:role/types@0.1.0').CommandOutput;
  export type Error = import('remit:role/types@0.1.0').Error;
  /**
   * `keeps-edits` says whether the role holds `write`. If not, all that the agent writes is lost.
   */
  export interface Description {
    name: string,
    keepsEdits: boolean,
  }
  export interface Outcome {
    /**
     * What the program printed. Its exit code proves nothing about its work.
     */
    output: CommandOutput,
    /**
     * Its account of its work: a preset's last message, or what any other program printed.
     */
    answer: string,
    /**
     * Whether the draft now differs from what the task started on, counting the edits of a task that it revises.
     */
    hasChange: boolean,
    /**
     * Whether this run of the agent changed the draft.
     */
    hasEdited: boolean,
    /**
     * What the host kept from it or refused it, a sentence each: edits outside the grant, and calls to the model.
     */
    withheld: Array<string>,
    /**
     * Why the host stopped it, if it did: its budget was spent, or it went over a limit.
     */
    stopped?: string,
  }
}

/// <reference path="./remit-role-types.d.ts" />
declare module 'remit:role/model@0.1.0' {
  export type Brief = import('remit:role/types@0.1.0').Brief;
  export type Error = import('remit:role/types@0.1.0').Error;
  export type Failure = import('remit:role/types@0.1.0').Failure;
  export type Json = import('remit:role/types@0.1.0').Json;
  export interface Tool {
    name: string,
    about: string,
    parameters: Json,
  }
  /**
   * A model's call to a tool. `arguments` is as the model wrote it, so it may not be valid JSON. But where the
   * tool's schema rules out a string, a string that holds JSON of the right type is replaced by that JSON.
   */
  export interface Call {
    id: string,
    name: string,
    arguments: Json,
  }
  /**
   * The result of a tool call. `call` is that call's id.
   */
  export interface ToolResult {
    call: string,
    text: string,
    isError: boolean,
  }
  /**
   * What the role sends next: a message, or the results of the last reply's calls.
   */
  export type Turn = TurnSay | TurnResults;
  export interface TurnSay {
    tag: 'say',
    val: string,
  }
  export interface TurnResults {
    tag: 'results',
    val: Array<ToolResult>,
  }
  export interface Reply {
    text: string,
    calls: Array<Call>,
    truncated: boolean,
    detail: Json,
  }
  /**
   * A part of the first message. The model sees `value` between `<tag>` and `</tag>`. An empty value is left out.
   */
  export interface Section {
    tag: string,
    value: Json,
  }
  export interface Setup {
    /**
     * The start of the system prompt.
     */
    prompt: string,
    /**
     * What is the same in every task. It comes before the brief, where a provider can cache it. A model that may
     * list files also gets `repositorys_own_instructions` and `files`, unless a section here has that tag.
     */
    background: Array<Section>,
    /**
     * What comes after the brief.
     */
    sections: Array<Section>,
    /**
     * The standard tools to offer, by their own names or by those of their interfaces. If this is absent, the model
     * gets those of every interface that the component imports. It always gets a way to end the task.
     */
    standardTools?: Array<string>,
    /**
     * The tools that the role runs itself. One that has a standard tool's name replaces it.
     */
    ownTools: Array<Tool>,
    /**
     * This is reserved, so pass `{}`.
     */
    options: Json,
  }
  /**
   * One reply of the model, whose calls have all been run. `number` is counted from 1.
   */
  export interface FinishedTurn {
    number: number,
    text: string,
    calls: Array<Call>,
  }
  /**
   * Why `next` returned.
   */
  export type Step = StepOwnCall | StepBetweenTurns | StepEnded;
  /**
   * The model has called one of the role's own tools, with arguments that fit. Give the result with `answer`.
   */
  export interface StepOwnCall {
    tag: 'own-call',
    val: Call,
  }
  /**
   * The model is about to be asked again. The role may `say` something first, or stop here.
   */
  export interface StepBetweenTurns {
    tag: 'between-turns',
    val: FinishedTurn,
  }
  /**
   * The model has delivered an output, given a verdict or given up, or it has failed to.
   */
  export interface StepEnded {
    tag: 'ended',
    val: Result<Json, Failure>,
  }
  export type Result<T, E> = { tag: 'ok', val: T } | { tag: 'err', val: E };
  
  /**
  * A bare exchange of messages, for a role that runs a loop of its own.
  */
  export class Chat implements Disposable {
    /**
     * This type does not have a public constructor.
     */
    private constructor();
    /**
    * Start a conversation with a system prompt and some tools. `options` is reserved, so pass `{}`.
    *
    * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
    */
    static start(system: string, tools: Array<Tool>, options: Json): Chat;
    /**
    * Add a turn to the conversation, and wait for the model's reply.
    *
    * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
    */
    send(turn: Turn): Reply;
    [Symbol.dispose](): void;
  }
  
  /**
  * The model loop. The host tells the model the brief, and runs its calls to the standard tools as if the role had
  * made them. So a model reaches only the interfaces that its role's component imports.
  */
  export class Conversation implements Disposable {
    /**
     * This type does not have a public constructor.
     */
    private constructor();
    /**
    * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
    */
    static start(brief: Brief, setup: Setup): Conversation;
    /**
    * Go on until the role has something to do.
    *
    * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
    */
    next(): Step;
    /**
    * Give the result of the last `own-call`.
    *
    * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
    */
    answer(text: string, isError: boolean): void;
    /**
    * Add text to the next message to the model.
    *
    * @throws {globalThis.Error & { payload: Error }} The error of the result, as the `payload` of the thrown error.
    */
    say(text: string): void;
    [Symbol.dispose](): void;
  }
}

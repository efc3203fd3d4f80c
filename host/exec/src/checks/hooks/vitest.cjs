// Vitest's reporter.
"use strict";
const keepGoingWith = require("./arguments.cjs");
const report = require("./report.cjs");

/** @typedef {{ name: string, filepath?: string, tasks?: Task[], result?: { state: string, errors?: unknown[] } }} Task */

module.exports = class Reporter {
  static hook() {
    if (["bench", "list", "init"].includes(process.argv[2] ?? "")) {
      return;
    }
    report.claim("vitest");
    const only = report.only();
    keepGoingWith((given) => {
      const hasPattern = given.some((word) => /^(-t|--testNamePattern)/.test(word));
      const names = only && !hasPattern ? [`--testNamePattern=${report.pattern(only)}`] : [];
      const usual = given.some((word) => word.startsWith("--reporter")) ? [] : ["--reporter=default"];
      return [...usual, `--reporter=${__filename}`, ...names, ...(only?.map(([file]) => file ?? "") ?? [])];
    });
  }

  say = report.open();
  /** @type {Set<Task>} */
  reported = new Set();

  /**
   * @param {Task} task
   * @param {string[]} above
   */
  add(task, above) {
    const name = [...above, task.filepath ? report.fileName(task.filepath) : task.name];
    const state = task.result?.state;
    if (task.tasks) {
      task.tasks.forEach((child) => this.add(child, name));
      // A file or a suite has errors of its own if it failed to load, is empty, or a hook of it failed.
      this.say(name, task.result?.errors?.length ? "broken" : "over");
    } else {
      this.say(name, state === "pass" ? "passed" : state === "fail" ? "failed" : "skipped");
    }
  }

  /** @param {Task} file */
  addFile(file) {
    if (!this.reported.has(file)) {
      this.reported.add(file);
      this.add(file, []);
    }
  }

  /** @param {{ moduleId: string }} module */
  onTestModuleQueued(module) {
    this.say([report.fileName(module.moduleId)], "loading");
  }

  /** @param {{ module: { moduleId: string }, fullName: string }} test */
  onTestCaseReady(test) {
    this.say([report.fileName(test.module.moduleId), test.fullName], "running");
  }

  /** @param {{ module: { moduleId: string }, fullName: string }} test */
  onTestCaseResult(test) {
    this.say([report.fileName(test.module.moduleId), test.fullName], "over");
  }

  /** @param {{ task: Task }} module */
  onTestModuleEnd(module) {
    this.addFile(module.task);
  }

  /** @param {{ task: Task }[]} modules */
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  /**
   * Before version 3, this is all that Vitest calls.
   * @param {Task[]} files
   */
  onFinished(files = []) {
    files.forEach((file) => this.addFile(file));
    this.say([], "end");
  }
};

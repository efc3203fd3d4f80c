// Jest's reporter.
"use strict";
const keepGoingWith = require("./arguments.cjs");
const report = require("./report.cjs");

/** @typedef {{ ancestorTitles: string[], title: string, status: string }} Result */

module.exports = class Reporter {
  static hook() {
    report.claim("jest");
    const only = report.only();
    keepGoingWith((given) => {
      const files = only?.map(([file]) => report.literal(file ?? "")) ?? [];
      const hasPattern = given.some((word) => /^(-t|--testNamePattern)/.test(word));
      const names = only && !hasPattern ? [`--testNamePattern=${report.pattern(only)}`] : [];
      const usual = given.some((word) => word.startsWith("--reporters")) ? [] : ["--reporters=default"];
      return [...files, ...names, ...usual, `--reporters=${__filename}`];
    });
  }

  say = report.open();

  /** @param {{ path: string }} file */
  onTestStart(file) {
    this.say([report.fileName(file.path)], "loading");
  }

  /**
   * @param {{ path: string }} file
   * @param {Result} test
   */
  onTestCaseStart(file, test) {
    this.say([report.fileName(file.path), ...test.ancestorTitles, test.title], "running");
  }

  /**
   * @param {{ path: string }} file
   * @param {Result} test
   */
  onTestCaseResult(file, test) {
    this.say([report.fileName(file.path), ...test.ancestorTitles, test.title], "over");
  }

  /**
   * @param {{ path: string }} file
   * @param {{ testResults: Result[], testExecError?: unknown }} result
   */
  onTestResult(file, result) {
    const name = report.fileName(file.path);
    for (const { ancestorTitles, title, status } of result.testResults) {
      this.say([name, ...ancestorTitles, title], status === "passed" || status === "failed" ? status : "skipped");
    }
    this.say([name], result.testExecError ? "broken" : "over");
  }

  onRunComplete() {
    this.say([], "end");
  }
};

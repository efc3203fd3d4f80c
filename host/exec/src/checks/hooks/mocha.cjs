// Listens to Mocha's runner, alongside whichever reporter the project has chosen.
"use strict";
const report = require("./report.cjs");

/** @typedef {{ type?: string, file?: string, title: string, parent?: Test }} Test */

/** @type {Record<string, string>} */
const STATES = { test: "running", pass: "passed", fail: "failed", pending: "skipped" };

/** Mocha has `titlePath` only from version 4. @param {Test} test @returns {string[]} */
function titles(test) {
  return test.parent ? [...titles(test.parent), test.title] : [];
}

/** @param {string} folder The folder in which Mocha is installed. */
exports.hook = function hook(folder) {
  const { Runner, Suite } = require(folder);
  const { emit } = Runner.prototype;
  /** @type {unknown} */
  let outermost;
  /** @type {ReturnType<typeof report.open>} */
  let say;

  Suite.prototype.bail = function (/** @type {unknown[]} */ ...value) {
    return value.length > 0 ? this : false;
  };
  Runner.prototype.emit = function (/** @type {string} */ event, /** @type {Test} */ test, /** @type {unknown[]} */ ...rest) {
    if (event === "start" && process.env.REMIT_REPORTS) {
      report.claim("mocha");
      [outermost, say] = [this, report.open()];
      const only = report.only();
      if (only) {
        this.grep(new RegExp(report.pattern(only)));
      }
    } else if (this === outermost && event === "end") {
      say([], "end");
    } else if (this === outermost && STATES[event]) {
      const name = [...(test.file ? [report.fileName(test.file)] : []), ...titles(test)];
      say(name, event === "fail" && test.type !== "test" ? "broken" : STATES[event]);
    }
    return emit.call(this, event, test, ...rest);
  };
};

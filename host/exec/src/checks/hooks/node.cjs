// The reporter for Node's own runner.
"use strict";
const { resolve } = require("node:path");
const report = require("./report.cjs");

/**
 * @typedef {{ type?: string, error?: { failureType?: string } }} Details
 * @typedef {{ name: string, nesting: number, file?: string, skip?: unknown, todo?: unknown, details?: Details }} Test
 */

/**
 * @param {boolean} passed
 * @param {Test} test
 * @param {boolean} isFile
 */
function stateOf(passed, { skip, todo, details }, isFile) {
  if (details?.type === "suite") {
    return passed || details.error?.failureType === "subtestsFailed" ? "over" : "broken";
  }
  if (skip !== undefined || todo !== undefined) {
    return "skipped";
  }
  return passed ? "passed" : isFile ? "broken" : "failed";
}

/** @param {AsyncIterable<{ type: string, data: Test }>} events */
module.exports = async function* reporter(events) {
  const say = report.open();
  // Results come in the order of the source, and starts as they happen, so each has its own path of names.
  /** @type {string[][]} */
  const [declared = [], begun = []] = [];
  for await (const { type, data } of events) {
    if (typeof data?.name !== "string") {
      continue;
    }
    const isFile = data.nesting === 0 && resolve(data.name) === (data.file ?? data.name);
    /** @param {string[]} above */
    const nameIn = (above) => [...above.slice(0, data.nesting), isFile ? report.fileName(data.name) : data.name];
    if (type === "test:start") {
      declared[data.nesting] = data.name;
    } else if (type === "test:dequeue") {
      begun[data.nesting] = data.name;
      say(nameIn(begun), isFile ? "loading" : "running");
    } else if (type === "test:complete") {
      say(nameIn(begun), "over");
    } else if (type === "test:pass" || type === "test:fail") {
      say(nameIn(declared), stateOf(type === "test:pass", data, isFile));
    }
  }
  say([], "end");
  yield "";
};

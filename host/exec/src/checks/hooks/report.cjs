// The report that a JavaScript test runner writes for the host: a line of JSON for each event.
"use strict";
const { appendFileSync, existsSync, readFileSync, realpathSync, writeFileSync } = require("node:fs");
const { join, relative } = require("node:path");

const top = process.cwd();
const stringify = JSON.stringify;

/**
 * Claims the report for this runner, so that a nested runner started by one of its tests can't add to it.
 * @param {string} runner
 */
function claim(runner) {
  const path = join(String(process.env.REMIT_REPORTS), `${runner}-${process.pid}-${process.hrtime.bigint()}.jsonl`);
  delete process.env.REMIT_REPORTS;
  process.env.REMIT_REPORT = path;
  if (only() && started) {
    writeFileSync(`${path}.again`, started);
  }
}

/** The names of the tests to run, each split into its file, its suites and its title; `undefined` for all. */
function only() {
  const path = join(__dirname, "only");
  return existsSync(path) ? readFileSync(path, "utf8").split("\n").map((name) => name.split(" > ")) : undefined;
}

// The command that restarts this process. It is read now, because a runner may change the process's title.
const started = existsSync(join(__dirname, "only"))
  ? `${top}\0${readFileSync("/proc/self/environ")}${process.execPath}\0${String(readFileSync("/proc/self/cmdline")).replace(/^[^\0]*./s, "")}`
  : undefined;

/** @param {string} text */
const literal = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

/**
 * Matches the end of a test's name. The host trims a name, and ends one that it has shortened with `…`.
 * @param {string} title
 */
const ending = (title) => (title.endsWith("…") ? literal(title.slice(0, -1)) : `${literal(title)}\\s*$`);

/**
 * Matches the whole name of each of these tests, however a runner joins its parts.
 * @param {string[][]} tests
 */
const pattern = (tests) => tests.map((parts) => ending(parts.at(-1) ?? "")).join("|");

/** @param {string} path */
const fileName = (path) => relative(top, existsSync(path) ? realpathSync(path) : path);

/** Opens the report that was claimed, and returns the function that adds an event to it. */
function open() {
  const path = String(process.env.REMIT_REPORT);
  appendFileSync(path, "");
  /** @type {(parts: string[], state: string) => void} */
  return (parts, state) => appendFileSync(path, `${stringify({ name: String(Buffer.from(parts.join(" > "))), state })}\n`);
}

module.exports = { claim, fileName, literal, only, open, pattern };

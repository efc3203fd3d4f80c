// Edits the command-line arguments of this process, which is a test runner.
"use strict";

/**
 * Removes the flags that stop at the first failure, and adds what `more` returns for the remaining arguments.
 * @param {(given: string[]) => string[]} more
 */
module.exports = function keepGoingWith(more) {
  const all = process.argv.slice(2);
  const dashes = all.includes("--") ? all.indexOf("--") : all.length;
  /** @param {string | undefined} word */
  const isBail = (word) => word === "--bail" || word === "-b";
  const given = all
    .slice(0, dashes)
    .filter((word, at) => !isBail(word) && !word.startsWith("--bail=") && !(isBail(all[at - 1]) && /^\d+$/.test(word)));
  process.argv.splice(2, all.length, ...given, "--bail=0", ...more(given), ...all.slice(dashes));
};

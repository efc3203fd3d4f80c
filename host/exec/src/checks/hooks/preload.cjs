// Loaded into every Node process. If the process is a test runner, this adds the host's reporter.
"use strict";
const { existsSync, realpathSync } = require("node:fs");

const script = process.argv[1];
if (process.env.REMIT_REPORTS && script && existsSync(script) && require("node:worker_threads").isMainThread) {
  const path = realpathSync(script);
  const mocha = /^(.*\/mocha)\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.c?js)$/.exec(path);
  // A reporter on the command line would replace the one that writes the check's `report`.
  const mayAddReporter = !process.env.REMIT_OWN_REPORT;
  if (mocha?.[1]) {
    require("./mocha.cjs").hook(mocha[1]);
  } else if (mayAddReporter && /\/jest(-cli)?\/bin\/jest\.js$/.test(path)) {
    require("./jest.cjs").hook();
  } else if (mayAddReporter && path.endsWith("/vitest/vitest.mjs")) {
    require("./vitest.cjs").hook();
  }
}

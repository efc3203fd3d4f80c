// Bundles a role for `jco componentize`. Usage: node bundle.mjs PROJECT OUTPUT TOOL...
import process from "node:process";

import { build } from "esbuild";

const [project, output, ...tools] = process.argv.slice(2);

// A tool that the role doesn't list becomes an empty module, so that the component doesn't import it.
const onlyListedTools = {
  name: "only-listed-tools",
  setup(bundler) {
    bundler.onResolve({ filter: /^remit:role\// }, ({ path }) =>
      ["task", ...tools].includes(path.split(/[/@]/)[1]) ? { external: true } : { path, namespace: "absent" },
    );
    bundler.onLoad({ filter: /./, namespace: "absent" }, () => ({ contents: "module.exports = {};" }));
  },
};

const entry = `import * as module from "./role.ts";
import { exportRole } from "./.remit/sdk/src/entry.ts";
export const role = exportRole(module);`;

await build({
  stdin: { contents: entry, resolveDir: project },
  absWorkingDir: project,
  alias: { remit: "./.remit/sdk/src/index.ts" },
  define: { REMIT_TOOLS: JSON.stringify(tools) },
  loader: { ".md": "text" },
  plugins: [onlyListedTools],
  bundle: true,
  format: "esm",
  target: "es2022",
  outfile: output,
}).catch(() => process.exit(1));

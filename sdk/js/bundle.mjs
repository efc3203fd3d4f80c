// Bundles a role for `jco componentize`. Usage: node bundle.mjs PROJECT OUTPUT TOOL...
// The bundle depends only on the sources, and not on where they are, so that the host can tell when it is unchanged.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { isBuiltin, SourceMap } from "node:module";
import { dirname, join } from "node:path";
import process from "node:process";

import { build } from "esbuild";

const [project, output, ...tools] = process.argv.slice(2);

// The role is imported late, so that the SDK can say where its top-level code threw.
const ENTRY = `import { exportRole } from "./.remit/sdk/src/entry.ts";
export const role = await exportRole(() => import("./role.ts"));`;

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

/** Ends the build. The host looks for these two labels. */
function stop(problem, hint) {
  console.error(`Problem: ${problem}\nHint: ${hint}`);
  process.exit(1);
}

/** Says what to do about one of esbuild's errors. Its own notes suggest flags, which an author can't pass. */
function hintFor({ text }) {
  const missing = /^Could not resolve "(.*)"/.exec(text)?.[1];
  if (missing === undefined) {
    return text.startsWith("No matching export")
      ? "check the name; docs/sdk/typescript.md lists what `remit` exports"
      : "correct the code there";
  }
  if (isBuiltin(missing)) return "a role has none of Node's modules; use its tools instead";
  if (missing.startsWith(".")) return "check the path, which starts from the importing file's folder";
  return "check the name, or list the package in package.json and run `npm install`";
}

function describe({ text, location }) {
  const message = text.replace('".remit/sdk/src/index.ts"', '"remit"');
  return location ? `${location.file}:${location.line}: ${message}\n    ${location.lineText.trim()}` : message;
}

async function bundle(options) {
  try {
    return await build({
      absWorkingDir: project,
      alias: { remit: "./.remit/sdk/src/index.ts" },
      define: { REMIT_TOOLS: JSON.stringify(tools) },
      loader: { ".md": "text" },
      plugins: [onlyListedTools],
      bundle: true,
      format: "esm",
      target: "es2022",
      logLevel: "silent",
      // Nothing is written here. It makes the source map's paths start from the project.
      outfile: "role.js",
      write: false,
      ...options,
    });
  } catch (failure) {
    if (!failure.errors) throw failure;
    stop(failure.errors.map(describe).join("\n"), [...new Set(failure.errors.map(hintFor))].join("; "));
  }
}

/** Reduces a source map to the `LineMap` of src/crashes.ts. */
function lineMap(code, sourceMap) {
  const map = new SourceMap(sourceMap);
  const files = sourceMap.sources;
  const indexOfFile = new Map(files.map((file, index) => [file, index]));
  const lines = code.split("\n").map((text, number) => {
    const runs = [];
    for (const { index: column } of text.matchAll(/\w+|\S/g)) {
      const { generatedLine, originalSource, originalLine } = map.findEntry(number, column);
      if (generatedLine !== number) continue;
      const run = [runs.length === 0 ? 0 : column, indexOfFile.get(originalSource), originalLine + 1];
      const last = runs.at(-1);
      if (last?.[1] !== run[1] || last?.[2] !== run[2]) runs.push(run);
    }
    return runs;
  });
  // The map itself takes the bundle's first line.
  return { files, lines: [[], ...lines] };
}

if (!existsSync(join(project, "role.ts"))) {
  stop("there is no role.ts", "put the role's code in role.ts, next to role.toml");
}
const { metafile, warnings } = await bundle({ entryPoints: ["role.ts"], metafile: true });
for (const warning of warnings) console.error(`Warning: ${describe(warning)}`);
if (!metafile.outputs["role.js"].exports.includes("work")) {
  stop("role.ts exports no function `work`", "add `export function work(brief: Brief): Json`");
}

const { outputFiles } = await bundle({ stdin: { contents: ENTRY, resolveDir: project }, sourcemap: "external" });
const textOf = (ending) => outputFiles.find(({ path }) => path.endsWith(ending)).text;
const code = textOf(".js");
// As text, the map costs a role nothing until it crashes.
const map = JSON.stringify(lineMap(code, JSON.parse(textOf(".map"))));
mkdirSync(dirname(output), { recursive: true });
writeFileSync(output, `const REMIT_LINE_MAP = ${JSON.stringify(map)};\n${code}`);

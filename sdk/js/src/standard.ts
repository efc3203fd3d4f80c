// The model's tools, made from the role's own imports.
import { AlreadyDone, type Brief, Failed, Impossible, type Json } from "./brief.ts";
import { holds, Refusal } from "./host.ts";
import { board, escalate, mail, task, verdict } from "./team.ts";
import { cite, fields, Finished, headAndTail, standard, TEXTS, type Tool } from "./toolkit.ts";
import { deploy, evaluate, type Excerpt, execute, fetchPage, type Lines, mcp, type Output, read, write } from "./work.ts";

const LINES = 600;
const MAX_EXCERPT = 30_000;
const MAX_PATHS = 300;
const MAX_HITS = 100;

function finish(output: Json): never {
  throw new Finished(output);
}

function giveUp({ kind, reason }: Json): never {
  throw new (kind === "impossible" ? Impossible : kind === "already_done" ? AlreadyDone : Failed)(reason);
}

function lines(given: Json): Lines {
  const within = (line: number): number => Math.min(Math.max(line, 1), 2 ** 31);
  const first = within(given.first_line ?? 1);
  return [first, within(given.last_line ?? first + LINES - 1)];
}

/** Numbers an excerpt's lines, and says where to continue if there are more. */
function formatExcerpt({ text, firstLine, totalLines, path, uri }: Excerpt): string {
  const name = path ?? "output";
  if (text.includes("\0")) return `${name} is not text`;
  let [shown, last] = ["", firstLine - 1];
  for (const line of text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []) {
    if (shown.length > MAX_EXCERPT) break;
    last += 1;
    shown += `${last}\t${headAndTail(line, 2000)}\n`;
  }
  const more = last < totalLines ? `[more follows: first_line ${last + 1}]` : "";
  return `[${cite(uri)}] ${name}, lines ${firstLine}-${last} of ${totalLines}\n${shown}${more}`;
}

function formatOutput({ uri, timedOut, exitCode, tests, text }: Output): string {
  return `[${cite(uri)}] It ${timedOut ? "timed out" : `exited with ${exitCode}`}; ${JSON.stringify(tests)}\n${headAndTail(text, 12_000)}`;
}

const firstLines = (found: string[], limit: number): string => [...found.slice(0, limit), `[${found.length} in all]`].join("\n");

function search({ pattern, glob, context }: Json): string {
  const around = Math.min(Math.max(context ?? 0, 0), 2 ** 31);
  const shown = read.searchWithContext(pattern, glob ?? undefined, around).map(({ hit, before, after }) => {
    const matched = `[${cite(hit.uri)}] ${hit.path}:${hit.line}: ${around ? hit.text : hit.text.trim()}`;
    return around ? [...before, matched, ...after, "--"].join("\n") : matched;
  });
  return firstLines(shown, MAX_HITS);
}

function history({ path, after }: Json): string {
  const { commits, truncated } = read.log(path ?? undefined, after ?? undefined);
  const shown = commits.map(({ id, date, author, message }) => `${id} ${date} ${author}\n  ${message.split("\n")[0]}`);
  return [...shown, truncated ? "[there are older commits]" : "[there are no more]"].join("\n");
}

function extras(): Tool[] {
  const granted = read.grantedExtras();
  const tools: Tool[] = [];
  if (granted.history) {
    tools.push(standard("history", history));
    tools.push(standard("show_commit", (given) => formatExcerpt(read.show(given.commit, given.path ?? undefined, lines(given)))));
  }
  if (granted.dependencies.length > 0) tools.push(standard("dependency_folders", () => granted.dependencies.join("\n")));
  return tools;
}

function replace({ path, old_text, new_text, all, whole_words }: Json): Json {
  return all ? write.replaceAll(path, old_text, new_text, Boolean(whole_words)) : write.replace(path, old_text, new_text);
}

function mcpTool({ name, about, parameters }: { name: string; about: string; parameters: string }, index: number): Tool {
  const run = (given: Json): string => {
    const { content, isError, uri } = mcp.call(name, given);
    const text = `[${cite(uri)}] ${content.map((part) => part.text ?? `[${part.type}]`).join("\n")}`;
    if (isError) throw new Refusal(text);
    return text;
  };
  const schema = JSON.parse(parameters);
  return { name: `mcp${index}_${name.replace(/[^A-Za-z0-9]/g, "_").slice(0, 54)}`, about, parameters: schema.type === "object" ? schema : fields(), run };
}

/** The tool that ends the task with an output, which the host first checks against the `returns` schema. */
function deliver(brief: Brief): Tool {
  const tool = standard("deliver", finish);
  const { $defs, ...schema } = Object.keys(brief.returns).length > 0 ? brief.returns : tool.parameters;
  const { ticket_id: ticketIdSchema, ...properties } = schema.properties ?? {};
  if (brief.items.length > 0) properties.items ??= { type: "object", description: TEXTS.items };
  const outputSchema = { ...schema, properties, required: (schema.required ?? []).filter((key: string) => key !== "ticket_id") };
  const isWrapped = outputSchema.type !== "object" || ["anyOf", "oneOf", "allOf"].some((key) => key in outputSchema);
  const run = (given: Json): never => {
    const output = isWrapped ? given.output : given;
    const whole = ticketIdSchema ? { ...output, ticket_id: brief.ticketId } : output;
    task.checkOutput(whole);
    return finish(whole);
  };
  return { ...tool, parameters: { $defs, ...(isWrapped ? { type: "object", properties: { output: outputSchema }, required: ["output"] } : outputSchema) }, run };
}

const KITS: Record<string, () => Tool[]> = {
  read: () => [
    standard("list_files", ({ glob }) => firstLines(read.files(glob ?? ""), MAX_PATHS)),
    standard("search", search),
    standard("read_file", (given) => formatExcerpt(read.text(given.path, lines(given)))),
    standard("open_evidence", (given) => formatExcerpt(read.open(given.evidence, given.first_line || given.last_line ? lines(given) : undefined))),
    ...extras(),
  ],
  write: () => [
    standard("replace", replace),
    standard("write_file", (given) => write.text(given.path, given.content)),
    standard("set_executable", (given) => write.setExecutable(given.path, given.executable)),
    standard("rename_file", (given) => write.rename(given.path, given.new_path)),
    standard("remove_file", (given) => write.remove(given.path)),
  ],
  exec: () => {
    const run = standard("run", ({ command, args }) => formatOutput(execute.run(command, (args ?? []).map(String))));
    return [{ ...run, about: [run.about, ...execute.commands().map(({ name, about }) => `- ${name}: ${about}`)].join("\n") }];
  },
  eval: () => [
    standard("diff", evaluate.diff),
    standard("touch_points", evaluate.touchPoints),
    standard("run_checks", () => evaluate.runChecks().map((check) => `${check.name}: ${JSON.stringify(check.detail)}\n${formatOutput(check.output)}`).join("\n")),
  ],
  mail: () => [standard("answer_mail", (given) => mail.respond(given.reply_to, given.payload))],
  board: () => [standard("plan", board.plan), standard("claim", ({ item }) => (board.claim(item) ? "it is yours" : "another task has it"))],
  escalate: () => [standard("escalate", (given) => escalate(given.decision, given.question, (given.choices ?? []).map(String), (given.evidence ?? []).map(String)))],
  fetch: () => [
    standard("fetch", ({ url }) => {
      const page = fetchPage(url);
      return `[${cite(page.uri)}] HTTP ${page.status}, ${page.mediaType}\n${page.text}`;
    }),
  ],
  mcp: () => mcp.tools().map(mcpTool),
  deploy: () => [standard("deploy", ({ command }) => formatOutput(deploy(command)))],
};

export function toolsFor(brief: Brief): Tool[] {
  const judging = [
    standard("approve", ({ reason }) => finish(verdict.approve(reason))),
    standard("reject", (given) => finish(verdict.reject(given.failing_check, given.what_would_settle_it, given.decision))),
  ];
  const imported = Object.entries(KITS).flatMap(([tool, kit]) => (holds(tool) ? kit() : []));
  return [...imported, ...(holds("verdict") && brief.subject ? judging : [deliver(brief)]), standard("give_up", giveUp)];
}

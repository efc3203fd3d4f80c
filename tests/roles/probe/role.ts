// A verifier that uses all of `Conversation`, and calls each tool that a verifier may hold. See role.rs.
import type { Brief, Json, Tool, Turn } from "remit";
import { board, cite, Conversation, evaluate, execute, fetchPage, fields, Finished, Impossible } from "remit";
import { mail, mcp, read, Refusal, task, verdict } from "remit";

export function work(brief: Brief): Json {
  console.log("first line");
  console.log("second line");
  console.error("third line");
  const text = fields(["text", "string", "Any text."]);
  const ownTools: Tool[] = [
    { name: "echo", about: "Say a text back.", parameters: text, run: echo },
    { name: "tour", about: "Call each tool.", parameters: fields(), run: () => tour(brief) },
    { name: "veto", about: "Reject the change.", parameters: text, run: veto },
  ];
  return new Conversation(brief, "You are a probe.", ownTools)
    .withBackground("house_rules", "Be brief.")
    .knowing("numbers", [1, 2, 3])
    .betweenTurns(stepIn)
    .run();
}

function stepIn({ number, text, calls }: Turn): string | undefined {
  if (text === "I am lost.") throw new Impossible("the model is lost");
  return number === 1 ? `In turn 1 you called: ${calls.map((call) => call.name).join(" ")}` : undefined;
}

function echo({ text }: Json): string {
  if (!text) throw new Refusal("there is nothing to say");
  return `you said ${text}`;
}

function veto({ text }: Json): never {
  verdict.comment("shop.sh", 1, "It was right before.", true);
  verdict.comment("shop.sh", 1, text);
  throw new Finished(verdict.reject(text, "it is undone"));
}

function refusalOf(attempt: () => unknown): string[] {
  try {
    attempt();
    return [];
  } catch (error) {
    if (error instanceof Refusal) return [`refused ${error.message}`];
    throw error;
  }
}

/** Says what the tools give, one fact a line. */
function tour(brief: Brief): string {
  const lines = [`job ${brief.job}`];
  for (const file of evaluate.hunks()) {
    lines.push(`file ${file.oldPath ?? "-"} ${file.newPath ?? "-"}`);
    lines.push(...file.removed.map(({ number, text }) => `removed ${number} ${text}`));
    lines.push(...file.added.map(({ number, text }) => `added ${number} ${text}`));
  }
  lines.push(...evaluate.runChecks().map(({ name, passed }) => `check ${name} ${passed ? "passed" : "failed"}`));
  const before = read.base("shop.sh", [1, 1]);
  const after = read.text("shop.sh");
  lines.push(`base ${before.text.trimEnd()}`);
  lines.push(`now ${after.totalLines} lines, cited as ${cite(after.uri)}`);
  lines.push(`files ${read.files("*.sh").join(" ")}`);
  lines.push(...read.search("double", "shop.sh").map(({ path, line }) => `hit ${path} ${line}`));
  const document = read.document("notes/cut.pdf");
  lines.push(`document ${document.place} ${document.unread?.cause}`);
  lines.push(`unread ${read.unreadSources().sources[0].path}`);
  lines.push(`passages ${read.searchDocuments("naïve").passages.length}`);
  lines.push(...read.findQuotes("naive").quotes.map(({ value, score }) => `quote ${value} ${score}`));
  lines.push(...refusalOf(() => read.base("missing.txt")));
  const greeting = execute.run("greet", ["wörld"]);
  lines.push(`exec ${greeting.exitCode ?? -1} ${greeting.text.trimEnd()}`);
  for (const { name } of mcp.tools()) {
    lines.push(`mcp ${name} ${mcp.call(name, { text: "hello" }).content[0].text}`);
  }
  lines.push(...refusalOf(() => fetchPage("https://example.invalid/")));
  lines.push(...refusalOf(() => board.claim("")));
  lines.push(`mail ${mail.receive(0)?.topic ?? "none"}`);
  task.progress("toured");
  return lines.join("\n");
}

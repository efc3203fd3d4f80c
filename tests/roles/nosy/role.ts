// Returns what it could reach, or crashes. The engine offers no way to a file or to the environment.
function run_out() {
  throw new Error("out of cheese");
}

export function work(brief) {
  if (brief.goal === "crash") run_out();
  return ["process", "require", "Deno", "Bun", "std", "os", "WebSocket"].filter((name) => name in globalThis);
}

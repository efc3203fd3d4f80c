// Turns a brief into the first message to a model.
import type { Brief, Json } from "./brief.ts";
import { CONTEXT, PROSE, shorten, TEXTS } from "./toolkit.ts";

/** A shorter text costs little more than a reference to it would. */
const SHORTEST_REPEAT = 30;
/** How many texts a later one is compared with. */
const MAX_REMEMBERED = 200;

export function section(tag: string, value: Json): string {
  if (!value || Object.keys(value).length === 0) return "";
  return `<${tag}>\n${typeof value === "string" ? value : JSON.stringify(shorten(value), null, 2)}\n</${tag}>\n\n`;
}

/** Replaces each long text that is in `said` by a reference to it, and adds the others to `said`. */
function withoutRepeatedProse(value: Json, said: string[], key = ""): Json {
  if (Array.isArray(value)) return value.map((inner) => withoutRepeatedProse(inner, said, key));
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, withoutRepeatedProse(inner, said, name)]));
  }
  if (typeof value !== "string" || value.length < SHORTEST_REPEAT || !PROSE.includes(key)) return value;
  if (said.some((earlier) => earlier.includes(value))) return TEXTS.said_above;
  const shorter = said.reduce((text, earlier) => text.replaceAll(earlier, TEXTS.said_above), value);
  if (said.length < MAX_REMEMBERED) said.push(value);
  return shorter;
}

/** The context, less the records that the message has elsewhere. */
function withoutRepeatedRecords({ context, input, constraints }: Brief): Json {
  const isSame = (one: Json, other: Json): boolean => JSON.stringify(one) === JSON.stringify(other);
  const subject = { ...context.subject };
  if (subject.goal === context.ticket) delete subject.goal;
  if (isSame(subject.output, input)) delete subject.output;
  if (isSame(subject.constraints, constraints)) delete subject.constraints;
  const rejections = context.rejections?.filter((rejection: Json) => !isSame(rejection, context.revision?.rejection));
  return { ...context, subject, rejections };
}

export function openingMessage(brief: Brief): string {
  const { goal, constraints, items, paths, input } = brief;
  const context = withoutRepeatedRecords(brief);
  const said = [goal, context.ticket].filter((text) => text.length >= SHORTEST_REPEAT);
  return [
    section("task", goal),
    section("users_ticket", context.ticket !== goal && context.ticket),
    section("constraints_that_bind_you", constraints.join("\n")),
    section("items_to_cover_each_exactly_once", items),
    section("only_paths_you_may_change", paths),
    section("handed_to_you", withoutRepeatedProse(input, said)),
    section("acceptance_checks_before_any_work", context.checks),
    ...CONTEXT.map(([key, tag]) => section(tag, withoutRepeatedProse(context[key], said))),
    section("reproduction", context.reproduction && TEXTS.reproduction),
  ].join("");
}

// The component's exports, which call the author's module. What they throw becomes the WIT result's error.
import type * as contract from "remit:role/role@0.1.0";

import { type Brief, Failure, type Json, type Offer } from "./brief.ts";
import { Refusal } from "./host.ts";

interface Role {
  bid?: (brief: Brief) => Offer;
  work: (brief: Brief) => Json;
}

function parse(raw: contract.Brief): Brief {
  const [input, returns, config, context] = [raw.input, raw.returns, raw.config, raw.context].map((text) => JSON.parse(text));
  return { ...raw, input, returns, config, context, ticketId: context.ticket_id, isRuling: "question" in context };
}

function reason(error: unknown): string {
  if (error instanceof Failure || error instanceof Refusal) return error.message;
  return `it crashed: ${error}\n${error instanceof Error ? error.stack : ""}`;
}

const usualBid = ({ config }: Brief): Offer => ({ cost: config.cost ?? 1000, confidence: config.confidence ?? 0.5 });

export function exportRole({ bid = usualBid, work }: Role): object {
  return {
    bid(brief: contract.Brief): Offer {
      try {
        return bid(parse(brief));
      } catch (error) {
        throw { payload: reason(error) };
      }
    },
    async work(brief: contract.Brief): Promise<string> {
      try {
        return JSON.stringify((await work(parse(brief))) ?? null);
      } catch (error) {
        throw { payload: { tag: error instanceof Failure ? error.tag : "failed", val: reason(error) } };
      }
    },
  };
}

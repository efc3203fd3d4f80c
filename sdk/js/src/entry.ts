// The component's exports, which call the author's module. What they throw becomes the WIT result's error.
import type * as contract from "remit:role/role@0.1.0";

import { type Brief, briefFromHost, Failure, type Json, jsonText, type Offer } from "./brief.ts";
import { describe, timerCrash } from "./crashes.ts";
import { Refusal } from "./host.ts";

interface Role {
  bid?: (brief: Brief) => Offer;
  work: (brief: Brief) => Json;
}

function reason(error: unknown): string {
  return error instanceof Failure || error instanceof Refusal ? error.message : `it crashed: ${describe(error)}`;
}

const usualBid = ({ config }: Brief): Offer => ({ cost: config.cost ?? 1000, confidence: config.confidence ?? 0.5 });

/** Runs once, while the role is built. */
export async function exportRole(load: () => Promise<Role>): Promise<object> {
  const { bid = usualBid, work } = await load().catch((error) => {
    const hint = "code outside a function runs during the build; correct it, or move it into `work`";
    throw `\nProblem: ${describe(error)}\nHint: ${hint}\n`;
  });
  return {
    bid(brief: contract.Brief): Offer {
      try {
        return bid(briefFromHost(brief));
      } catch (error) {
        throw { payload: reason(error) };
      }
    },
    async work(brief: contract.Brief): Promise<string> {
      try {
        return jsonText(await Promise.race([timerCrash(), work(briefFromHost(brief))]));
      } catch (error) {
        throw { payload: { tag: error instanceof Failure ? error.tag : "failed", val: reason(error) } };
      }
    },
  };
}

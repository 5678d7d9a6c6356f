import { setTimeout as delay } from "node:timers/promises";
import pMap from "p-map";
import { CLAIM_WORKFLOW_TYPE, hasEnded } from "../../core/wire/claim.ts";
import { Claims } from "../../temporal/claims.ts";
import type { History } from "../support/history.ts";
import type { Arena } from "./arena.ts";
import type { Histories } from "./histories.ts";
import { type Operator, opOf } from "./operator.ts";
import { askTemporal, idsOf } from "./persist.ts";

/** A claim lists a call that it never heard the end of once the tool's timeout of up to 60 s has passed. */
const LISTED_WITHIN_MS = 90_000;
const AT_ONCE = { concurrency: 8 };

/**
 * Once the conversations have closed, has the operator settle whatever is listed until no claim waits for an outcome
 * and the list is empty. Then it gathers the claims' histories, and returns the breaches.
 */
export async function settleClaims(arena: Arena, operator: Operator, histories: Histories): Promise<string[]> {
  const breaches: string[] = [];
  const claims = await idsOf(arena, `WorkflowType = '${CLAIM_WORKFLOW_TYPE}'`);
  arena.count("claims", claims.length);
  let waiting = claims;
  for (const end = Date.now() + LISTED_WITHIN_MS; ; await delay(250, undefined, { signal: arena.signal })) {
    const open = await openHolders(arena, waiting);
    waiting = [...new Set(open.map(({ claim }) => claim))];
    const listed = await operator.settleListed();
    if (open.length + listed.length === 0) break;
    if (Date.now() < end) continue;
    const left = [
      ...open.map(({ claim, holder }) => `${holder.workflowId}: ${holder.callId} is ${holder.status} in ${claim}`),
      ...listed.map((request) => `${request.workflowId}: ${request.tool} ${opOf(request)} is listed as ${request.id}`),
    ];
    breaches.push(...left.map((what) => `every unknown outcome comes to an end: ${what}`));
    break;
  }
  const take = (claim: string) =>
    waiting.includes(claim) ? histories.glance(claim) : histories.gather(claim, isAtRest);
  await pMap(claims, take, AT_ONCE);
  return breaches;
}

async function openHolders(arena: Arena, claims: string[]) {
  const openIn = async (claim: string) => {
    const holders = await askTemporal(arena, () => new Claims(arena.temporal).read([claim]));
    return holders.filter((holder) => !hasEnded(holder)).map((holder) => ({ claim, holder }));
  };
  return (await pMap(claims, openIn, AT_ONCE)).flat();
}

/** A claim stays open for 90 days, so its history is taken once it has dealt with every note. */
function isAtRest(history: History): boolean {
  const last = history.events?.at(-1);
  return Boolean(last?.timerStartedEventAttributes ?? last?.workflowTaskCompletedEventAttributes);
}

import { setTimeout as delay } from "node:timers/promises";
import { CLAIM_WORKFLOW_TYPE, hasEnded } from "../../core/wire/claim.ts";
import { Claims } from "../../temporal/claims.ts";
import { type History, taskFailures } from "../support/history.ts";
import type { Arena } from "./arena.ts";
import type { Histories } from "./histories.ts";
import { type Operator, opOf } from "./operator.ts";
import { askTemporal } from "./persist.ts";

/** A claim lists a call that it never heard the end of once the tool's timeout of 60 s has passed. */
const LISTED_WITHIN_MS = 90_000;

/**
 * Once the conversations have closed, has the operator settle whatever is listed until no claim waits for an outcome
 * and the list is empty. Then it gathers the claims' histories, and returns the breaches.
 */
export async function settleClaims(arena: Arena, operator: Operator, histories: Histories): Promise<string[]> {
  const breaches: string[] = [];
  const claims = await listClaims(arena);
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
  for (const claim of claims) {
    const family = await (waiting.includes(claim) ? histories.glance(claim) : histories.gather(claim, isAtRest));
    const failures = family.flatMap((id) => taskFailures(histories.all.get(id)!).map((text) => `${id}: ${text}`));
    breaches.push(...failures.map((failure) => `no workflow task is left failing: ${failure}`));
  }
  return breaches;
}

function listClaims(arena: Arena): Promise<string[]> {
  return askTemporal(arena, async () => {
    const ids = new Set<string>();
    const runs = arena.temporal.workflow.list({ query: `WorkflowType = '${CLAIM_WORKFLOW_TYPE}'` });
    for await (const { workflowId } of runs) ids.add(workflowId);
    return [...ids];
  });
}

async function openHolders(arena: Arena, claims: string[]) {
  const open = [];
  for (const claim of claims) {
    const holders = await askTemporal(arena, () => new Claims(arena.temporal).read([claim]));
    open.push(...holders.filter((holder) => !hasEnded(holder)).map((holder) => ({ claim, holder })));
  }
  return open;
}

/** A claim stays open for 90 days, so its history is taken once it has dealt with every note. */
function isAtRest(history: History): boolean {
  const last = history.events?.at(-1);
  return Boolean(last?.timerStartedEventAttributes ?? last?.workflowTaskCompletedEventAttributes);
}

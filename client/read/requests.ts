// The open requests of a whole task queue, a page at a time: what turns wait for, then the unknown outcomes.
import { pMapIterable } from "p-map";
import { z } from "zod";
import type { ActorName } from "../../core/base/actor.ts";
import { KeyError, workerLacksKey } from "../../core/base/errors.ts";
import { splitWorkflowId } from "../../core/base/names.ts";
import { countOption, optionsObject } from "../../core/checks/options.ts";
import { REQUEST_KIND_NAMES, type Request } from "../../core/journal/request.ts";
import { requestOf } from "../../core/wire/unknown.ts";
import { publishedBy, quoted } from "../../temporal/visibility.ts";
import { ANONYMOUS } from "../connection/actor.ts";
import { agentInput, checkInput, idInput } from "../connection/input.ts";
import type { Address } from "../connection/link.ts";
import { describeRun } from "../connection/runs.ts";
import type { Session } from "../connection/session.ts";
import { waitingIn } from "../control.ts";
import { newestFirst, type Run, type RunPosition } from "./running.ts";
import { holderIfUnknown, unknownTerms } from "./unknown.ts";
import { onUnreadableInput, termsOf, type UnreadableOptions, warnOfUnreadable } from "./visibility.ts";

export interface RequestsOptions extends UnreadableOptions {
  /** Only those in the conversations of this agent, or of these. */
  agent?: string | readonly string[] | undefined;
  /** Only this tenant's. With `null`, only those of actors who have none. */
  tenant?: string | null | undefined;
  kind?: Request["kind"] | readonly Request["kind"][] | undefined;
  /** Default: all. */
  limit?: number | undefined;
  /** The `cursor` of the last request of the page before. It holds whatever has been answered since. */
  after?: string | undefined;
}

export interface OpenRequest extends Request, Omit<ActorName, "id"> {
  workflowId: string;
  /** The id of the conversation's actor. */
  owner: string;
  /** Set if there was a `limit`. Pass it as `after`, for the requests that follow this one. */
  cursor?: string;
}

type Filter = { agents: string[] | undefined; kinds: string[] | undefined; tenant: string | null | undefined };
type Position = RunPosition & { source: number; requestId: string };

/** One type of workflow that can have open requests: how to list its runs, and how to read one. */
interface Source {
  terms: Parameters<typeof newestFirst>[1];
  read(run: Run): Promise<OpenRequest[]>;
}

const READ_AT_ONCE = 25;

const oneOrMore = <T>(one: z.ZodType<T>) => z.preprocess((given) => [given].flat(), z.array(one).min(1)).optional();

const positionInput = z.string().transform((text, context): Position => {
  const [, source, startedAt, runId, requestId] = /^1\.([01])\.(\d{1,19})\.([\w-]+)\.(\w+)$/.exec(text) ?? [];
  if (startedAt && runId && requestId)
    return { source: Number(source), startedAt: BigInt(startedAt), runId, requestId };
  context.addIssue({ code: "custom", message: "expected the cursor of a request from requests(), unchanged" });
  return z.NEVER;
});

const requestsInput = optionsObject({
  agent: oneOrMore(agentInput),
  tenant: idInput.nullish(),
  kind: oneOrMore(z.enum(REQUEST_KIND_NAMES)),
  limit: countOption.optional(),
  after: positionInput.optional(),
  onUnreadable: onUnreadableInput,
});

export async function listRequests(session: Session, options: RequestsOptions): Promise<OpenRequest[]> {
  const { agent: agents, kind: kinds, tenant, limit, after } = checkInput(requestsInput, options, "requests");
  const { onUnreadable = warnOfUnreadable } = options;
  const filter = { agents, kinds, tenant };
  const sources = [waitingTurns(session, filter)];
  if (allows(kinds, "unknown")) sources.push(detachedUnknowns(session, filter));
  const found: OpenRequest[] = [];
  for (const [source, { terms, read }] of sources.entries()) {
    if (after && source < after.source) continue;
    const from = after?.source === source ? after : undefined;
    const readRun = async (run: Run) => ({ run, open: await read(run).catch(returnKeyError) });
    for await (const runs of newestFirst(session, terms, from)) {
      for await (const { run, open } of pMapIterable(runs, readRun, { concurrency: READ_AT_ONCE })) {
        if (open instanceof KeyError) {
          onUnreadable({ workflowId: run.workflowId, reason: open.message });
          continue;
        }
        // If the cursor's request has been answered, that run's other requests may come twice, and none is lost.
        const given = run.runId === from?.runId ? open.findIndex(({ id }) => id === from.requestId) + 1 : 0;
        const position = `1.${source}.${run.startedAt}.${run.runId}`;
        const wanted = open.slice(given).filter((each) => isWanted(each, filter));
        found.push(...wanted.map((each) => (limit ? { ...each, cursor: `${position}.${each.id}` } : each)));
        if (limit && found.length >= limit) return found.slice(0, limit);
      }
    }
  }
  return found;
}

/** The requests that turns wait for. The task that opens one also sets the status, so that filter adds no lag. */
function waitingTurns(session: Session, filter: Filter): Source {
  const { plain, indexed } = termsOf(session, { status: "waiting", tenant: filter.tenant ?? undefined });
  const agents = filter.agents?.map((agent) => `WorkflowId STARTS_WITH ${quoted(`${agent}/`)}`).join(" OR ");
  return {
    terms: { plain: agents ? [...plain, `(${agents})`] : plain, indexed },
    async read({ workflowId, execution }) {
      // The listed memo rules out most runs with no further call. A sub-agent's requests count in its top conversation.
      const { requests, waiting, tenant = null } = await publishedBy(session, execution);
      const hasKind = waiting?.some(({ kind }) => allows(filter.kinds, kind)) ?? requests > 0;
      const isInTenant = filter.tenant === undefined || filter.tenant === tenant;
      return hasKind && isInTenant ? openIn({ session, workflowId }) : [];
    },
  };
}

/** The unknown outcomes that no turn waits for. `waitingTurns` has listed the others. */
function detachedUnknowns(session: Session, filter: Filter): Source {
  return {
    terms: { plain: unknownTerms(session), indexed: [] },
    async read(run) {
      const [holder] = await holderIfUnknown(session, run.workflowId);
      if (!holder) return [];
      const { workflowId, actor: owner, tenant, issuer } = holder;
      const request = { workflowId, owner, tenant, issuer, ...requestOf(holder) };
      if (!isWanted(request, filter)) return [];
      const held = holder.call.tool.holds ? await openIn({ session, workflowId }) : [];
      return held.some(({ id }) => id === request.id) ? [] : [request];
    },
  };
}

/** What a conversation waits for now. It is queried only if its memo is old, or too small for the requests. */
async function openIn(address: Address): Promise<OpenRequest[]> {
  const { session, workflowId } = address;
  const run = await describeRun(address);
  if (!run || run.closeTime) return [];
  const { requests, waiting, actor: owner, tenant, issuer } = await publishedBy(session, run);
  if (requests === 0) return [];
  if (waiting && owner !== undefined) return waiting.map((each) => ({ workflowId, owner, tenant, issuer, ...each }));
  const status = await waitingIn(address).catch((error: unknown) => {
    throw workerLacksKey(error) ? new KeyError(error.message) : error;
  });
  const whose = { owner: status.actorId ?? ANONYMOUS.id, tenant: status.actor?.tenant, issuer: status.actor?.issuer };
  return status.requests.map((each) => ({ workflowId, ...whose, ...each }));
}

function isWanted({ workflowId, kind, tenant }: OpenRequest, filter: Filter): boolean {
  const isInTenant = filter.tenant === undefined || filter.tenant === (tenant ?? null);
  return isInTenant && allows(filter.kinds, kind) && allows(filter.agents, splitWorkflowId(workflowId).agent);
}

function returnKeyError(error: unknown): KeyError {
  if (error instanceof KeyError) return error;
  throw error;
}

function allows(wanted: string[] | undefined, value: string): boolean {
  return wanted?.includes(value) ?? true;
}

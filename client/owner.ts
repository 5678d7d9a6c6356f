// Who owns a conversation, and the check that keeps one tenant's actors out of another tenant's conversations.

import { type ActorName, isOwner } from "../core/base/actor.ts";
import { ConversationError } from "../core/base/errors.ts";
import type { Actor } from "../core/define/tool.ts";
import type { Updates } from "../core/wire/conversation.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { ownerOfRun } from "../temporal/owner.ts";
import { type Execution, publishedBy } from "../temporal/visibility.ts";
import { ANONYMOUS } from "./connection/actor.ts";
import { noConversation, refusalIn } from "./connection/failures.ts";
import { invalidInput } from "./connection/input.ts";
import { type Address, withLink } from "./connection/link.ts";
import { request } from "./connection/rpc.ts";
import { describeRun, endedError, exists, unlessNotFound } from "./connection/runs.ts";
import { statusOf } from "./control.ts";
import type { Conversation } from "./conversation.ts";

/** A conversation's first message is among these, and a backlog behind it is not read. */
const FIRST_EVENTS = 5;

/** Puts a tenant check before each method, except those that send the actor along for the workflow to check. */
export function withinTenant(handle: Conversation, address: Address, actor: ActorName): Conversation {
  const { workflowId, send, ask, turn, adopt, rename, delete: remove, events, unsettled, ...others } = handle;
  const check = (): Promise<void> => checkTenant(address, actor);
  const checked = Object.entries<(...args: never[]) => Promise<unknown>>(others).map(([name, method]) => [
    name,
    (...args: never[]) => check().then(() => method(...args)),
  ]);
  return {
    ...(Object.fromEntries(checked) as typeof others),
    ...{ workflowId, send, ask, turn, adopt, rename, delete: remove },
    events: (options) => checkedAtFirst(events(options), check),
    // An unknown outcome may outlive its conversation.
    unsettled: async () => (await unsettled()).filter(({ tenant }) => tenant === actor.tenant),
  };
}

/** A follower may come before the first message, when the conversation has no owner yet. */
async function* checkedAtFirst<T>(items: AsyncGenerator<T, void>, check: () => Promise<void>): AsyncGenerator<T, void> {
  let checked: Promise<void> | undefined;
  for await (const item of items) {
    checked ??= check();
    await checked;
    yield item;
  }
}

/** Refuses an actor whose tenant is not the conversation's. One that has not begun has no tenant yet. */
async function checkTenant(address: Address, { tenant }: ActorName): Promise<void> {
  const run = await describeRun(address);
  if (!run) return;
  const published = await publishedBy(address.session, run);
  // The memo and the search attributes name no actor until a worker has taken the first message.
  const owner = published.actor === undefined ? (await statusOf(address)).actor : published;
  if (!owner || owner.tenant === tenant) return;
  const fix = "Name the actor with the tenant that it has, or use a new conversation id.";
  throw new ConversationError("wrong_actor", `${address.workflowId} belongs to another tenant. ${fix}`);
}

/**
 * Refuses a sender whom Temporal already shows not to be the owner. What they put into someone else's history or folder
 * would stay there after they were erased. The workflow still checks, since two first messages may race.
 */
export async function checkSender(address: Address, run: Execution | undefined, sender: ActorName): Promise<void> {
  if (!run) return;
  const { session } = address;
  const page = { namespace: session.settings.namespace, execution: run.execution, maximumPageSize: FIRST_EVENTS };
  const owner = await ownerOfRun(session, run, () =>
    unlessNotFound(request(session, () => session.temporal.workflowService.getWorkflowExecutionHistory(page))),
  );
  if (!owner || isOwner(owner, sender)) return;
  const fix = "Send as that actor, or use a new conversation id.";
  throw new ConversationError("wrong_actor", `${address.workflowId} belongs to another actor. ${fix}`);
}

export async function ownerOf(address: Address): Promise<Actor> {
  const { actor, actorId = ANONYMOUS.id } = await statusOf(address);
  return actor ?? { id: actorId };
}

export async function adopt(address: Address, { id, tenant }: ActorName): Promise<void> {
  if (tenant === undefined) throw invalidInput("adopt() needs a handle whose actor has a tenant.");
  const handle = address.session.temporal.workflow.getHandle(address.workflowId);
  const input: Updates["adopt"] = { actorId: id, tenant };
  const send = (): Promise<unknown> => request(address.session, () => handle.executeUpdate("adopt", { args: [input] }));
  try {
    await withLink(address, (link) => link.inOrder(send));
  } catch (error) {
    if (!isNotFound(error)) throw refusalIn(error) ?? error;
    throw (await exists(address)) ? endedError(address, "It keeps its actor.") : noConversation(address.workflowId);
  }
}

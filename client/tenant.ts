// Keeps the handle of one tenant's actor out of another tenant's conversation.
import type { ActorName } from "../core/base/actor.ts";
import { ConversationError } from "../core/base/errors.ts";
import { publishedBy } from "../temporal/visibility.ts";
import type { Address } from "./connection/link.ts";
import { statusOf } from "./control.ts";
import type { Conversation } from "./conversation.ts";
import { describeRun } from "./read/owner.ts";

/** Every method asks whose the conversation is, bar those that send the actor along for the workflow to check. */
export function withinTenant(handle: Conversation, address: Address, actor: ActorName): Conversation {
  const { workflowId, send, ask, turn, adopt, delete: remove, events, unsettled, ...others } = handle;
  const check = (): Promise<void> => checkTenant(address, actor);
  const checked = Object.entries<(...args: never[]) => Promise<unknown>>(others).map(([name, method]) => [
    name,
    (...args: never[]) => check().then(() => method(...args)),
  ]);
  return {
    ...(Object.fromEntries(checked) as typeof others),
    ...{ workflowId, send, ask, turn, adopt, delete: remove },
    events: (options) => checkedAtFirst(events(options), check),
    // An unknown outcome may outlive its conversation.
    unsettled: async () => (await unsettled()).filter(({ tenant }) => tenant === actor.tenant),
  };
}

/** A follower may come before the first message, when the conversation is still nobody's. */
async function* checkedAtFirst<T>(items: AsyncGenerator<T, void>, check: () => Promise<void>): AsyncGenerator<T, void> {
  let checked: Promise<void> | undefined;
  for await (const item of items) {
    checked ??= check();
    await checked;
    yield item;
  }
}

/** Refuses an actor whose tenant is not the conversation's. One that has not begun is nobody's. */
async function checkTenant(address: Address, { tenant }: ActorName): Promise<void> {
  const run = await describeRun(address);
  if (!run) return;
  const facts = await publishedBy(address.session, run);
  // Nothing is published until a worker has taken the first message.
  const owner = facts.actor === undefined ? (await statusOf(address)).actor : facts;
  if (!owner || owner.tenant === tenant) return;
  const fix = "Name the actor with the tenant that it has, or use a new conversation id.";
  throw new ConversationError("wrong_actor", `${address.workflowId} belongs to another tenant. ${fix}`);
}

import type { ActorName } from "../core/base/actor.ts";
import type { Rename } from "../core/wire/rewind.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { noConversation, refusalIn } from "./connection/failures.ts";
import { checkInput, titleInput } from "./connection/input.ts";
import { type Address, withLink } from "./connection/link.ts";
import { request } from "./connection/rpc.ts";
import { endedError, exists } from "./connection/runs.ts";

/** With `actor`, the conversation is renamed only if that actor owns it. */
export async function rename(address: Address, title: string, actor: ActorName | undefined): Promise<void> {
  const { session, workflowId } = address;
  const checked = checkInput(titleInput, title, "title").toWellFormed();
  const input: Rename = { title: checked, actorId: actor?.id, tenant: actor?.tenant };
  const send = () => session.temporal.workflow.getHandle(workflowId).executeUpdate("rename", { args: [input] });
  try {
    await withLink(address, (link) => link.inOrder(() => request(session, send)));
  } catch (error) {
    if (!isNotFound(error)) throw refusalIn(error) ?? error;
    throw (await exists(address)) ? endedError(address, "It keeps its title.") : noConversation(workflowId);
  }
}

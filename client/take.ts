import type { Updates } from "../core/wire/conversation.ts";
import { isNotFound } from "../temporal/grpc.ts";
import { refusalIn } from "./connection/failures.ts";
import { checkInput, idInput } from "./connection/input.ts";
import { type Address, withLink } from "./connection/link.ts";
import { request } from "./connection/rpc.ts";

/** Whether the page may run a browser tool's call. False if another page has it, or it no longer waits. */
export async function take(address: Address, { requestId, page }: Updates["take"]): Promise<boolean> {
  checkInput(idInput, requestId, "take: the request's id");
  checkInput(idInput, page, "take: the page's id");
  const handle = address.session.temporal.workflow.getHandle(address.workflowId);
  const send = (): Promise<unknown> =>
    request(address.session, () => handle.executeUpdate("take", { args: [{ requestId, page }] }));
  try {
    await withLink(address, (link) => link.inOrder(send));
    return true;
  } catch (error) {
    const refusal = refusalIn(error);
    if (isNotFound(error) || refusal?.code === "conflict" || refusal?.code === "not_found") return false;
    throw refusal ?? error;
  }
}

import type { Json } from "../../core/base/json.ts";
import { type DecisionOptions, decider, withClient } from "../client.ts";
import { print } from "../output/terminal.ts";

export async function approve(
  workflowId: string,
  id: string,
  options: DecisionOptions & { input?: { value: Json } },
): Promise<void> {
  const decision = { by: decider(options.by), reason: options.reason, input: options.input?.value };
  await withClient((client) => client.conversationOf(workflowId).approve(id, decision));
  print(`Approved ${id} in ${workflowId}, as ${decision.by}.`);
}

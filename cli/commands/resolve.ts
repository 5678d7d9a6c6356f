import type { Json } from "../../core/base/json.ts";
import { type DecisionOptions, decider, withClient } from "../client.ts";
import { print } from "../output/terminal.ts";

export async function resolve(
  workflowId: string,
  id: string,
  options: DecisionOptions & { result: { value: Json } },
): Promise<void> {
  const decision = { by: decider(options.by), reason: options.reason };
  await withClient((client) => client.conversationOf(workflowId).resolve(id, options.result.value, decision));
  print(`Resolved ${id} in ${workflowId}, as ${decision.by}.`);
}

import { type DecisionOptions, decider, withClient } from "../client.ts";
import { print } from "../output/terminal.ts";

export async function deny(workflowId: string, id: string, options: DecisionOptions): Promise<void> {
  const decision = { by: decider(options.by), reason: options.reason };
  await withClient((client) => client.conversationOf(workflowId).deny(id, decision));
  print(`Denied ${id} in ${workflowId}, as ${decision.by}.`);
}

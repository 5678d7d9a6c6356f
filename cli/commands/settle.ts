import { ConfigError } from "../../core/base/errors.ts";
import type { Json } from "../../core/base/json.ts";
import { type DecisionOptions, decider, withClient } from "../client.ts";
import { print } from "../output/terminal.ts";

interface SettleOptions extends DecisionOptions {
  happened?: true;
  notHappened?: true;
  result?: { value: Json };
}

export async function settle(workflowId: string, id: string, options: SettleOptions): Promise<void> {
  if (options.happened === options.notHappened) throw new ConfigError("Say either --happened or --not-happened.");
  if (options.notHappened && options.result) throw new ConfigError("A call that did not happen has no --result.");
  const happened = options.happened === true;
  const decision = { by: decider(options.by), reason: options.reason, happened, result: options.result?.value };
  await withClient((client) => client.conversationOf(workflowId).settle(id, decision));
  print(`Settled ${id} in ${workflowId}, as ${decision.by}: it ${happened ? "happened" : "did not happen"}.`);
}

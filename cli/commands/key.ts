import type { KeyHolder } from "../../client/index.ts";
import { actorLabel } from "../../core/base/actor.ts";
import { type DecisionOptions, decider, withClient } from "../client.ts";
import { howToAnswer } from "../output/request-text.ts";
import { print, printJson } from "../output/terminal.ts";

const NOBODY =
  "Nobody holds this key. If you expected a holder, check the spelling, and that OUTLAST_KEYS is the workers'.";

export async function showKey(tool: string, key: string, options: { json?: boolean }): Promise<void> {
  const holders = await withClient((client) => client.key(tool, key).holders());
  if (options.json) return printJson(holders);
  if (holders.length === 0) print(NOBODY);
  for (const holder of holders) describe("Held by", holder);
}

export async function freeKey(tool: string, key: string, options: DecisionOptions & { json?: boolean }): Promise<void> {
  const who = { by: decider(options.by), reason: options.reason };
  const holders = await withClient((client) => client.key(tool, key).free(who));
  if (options.json) return printJson(holders);
  print(holders.length === 0 ? NOBODY : `Freed, as ${who.by}. The next call with this key runs.`);
  for (const holder of holders) describe("It was held by", holder);
}

function describe(
  opening: string,
  { status, workflowId, callId, actor, tenant, since, until, requestId }: KeyHolder,
): void {
  const states = {
    running: "It is still running.",
    unknown: "Its outcome is unknown.",
    failed: `It failed, perhaps after its effect, and its claim runs to ${until}.`,
    done: `It took effect, and its claim runs to ${until}.`,
  };
  print(
    `${opening} ${callId} of ${workflowId}, for ${actorLabel({ id: actor, tenant })}, since ${since}. ${states[status]}`,
  );
  if (requestId) print(howToAnswer(workflowId, { id: requestId, kind: "unknown" }), "dim");
}

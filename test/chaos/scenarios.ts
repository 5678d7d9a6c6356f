import { setTimeout as delay } from "node:timers/promises";
import type { MockReply, MockRequest } from "outlast/testing";
import type { Random } from "./random.ts";

type Fate = "fine" | "busy" | "declined" | "lost";

/** What one message sets off. */
export interface Scenario {
  /** The calls of each step, as a tool of agent.mjs and what becomes of it. */
  steps: [tool: string, fate?: Fate][][];
  /** The first step also hands this to a sub-agent. */
  delegates?: Scenario;
  /** The first attempt at each reply meets this. */
  fault?: "throttle" | "cut" | "reset";
  /** The user cancels the turn at some moment. */
  cancels?: true;
  /** The message comes with a file, which every request for it must hold. */
  attaches?: true;
  /** It needs storage, the MCP server or the tool's own worker, which the small run lacks. */
  needsServers?: true;
}

export const SCENARIOS: Record<string, Scenario> = {
  plain: { steps: [[["look"], ["pay"]], [["put"], ["look_inline"]], [["pay"]]] },
  throttled: { steps: [[["pay_outside"], ["look_cached"]]], fault: "throttle" },
  "cut stream": { steps: [[["pay"], ["put"]]], fault: "cut" },
  "reset stream": { steps: [[["pay_reconciled"], ["look_inline"]]], fault: "reset" },
  cancelled: { steps: [[["pay"], ["put"]], [["pay_approved"], ["pay", "busy"]], [["pay_held"]]], cancels: true },
  approval: { steps: [[["look"], ["pay"], ["pay_approved"], ["pay_approved"]]] },
  background: { steps: [[["pay_in_background"], ["pay_in_background", "busy"]], [["look_inline"]]] },
  "sub-agent": { steps: [[["pay"]]], delegates: { steps: [[["pay_approved"], ["pay"]]] } },
  "cancelled children": {
    steps: [[["pay_in_background"]]],
    delegates: { steps: [[["pay"]], [["pay_approved"]]] },
    cancels: true,
  },
  "failing tools": {
    steps: [
      [
        ["pay", "busy"],
        ["pay", "declined"],
        ["put", "lost"],
        ["look_inline", "busy"],
      ],
    ],
  },
  "lost answers": {
    steps: [
      [
        ["pay", "lost"],
        ["pay_reconciled", "lost"],
        ["pay_held", "lost"],
      ],
      [["pay_held"]],
    ],
  },
  MCP: { steps: [[["look_mcp"], ["pay_mcp"], ["put_mcp"]], [["pay_mcp", "declined"]]], needsServers: true },
  "MCP and a tool's own worker": { steps: [[["pay_mcp"], ["pay_queued"]]], needsServers: true },
  command: { steps: [[["pay_command"], ["pay_queued", "busy"], ["look_cached"]]], needsServers: true },
  files: { steps: [[["look_large"], ["pay"]]], attaches: true, needsServers: true },
};

export function scenariosFor({ hasServers }: { hasServers: boolean }): Scenario[] {
  return Object.values(SCENARIOS).filter(({ needsServers }) => hasServers || !needsServers);
}

/** A message is its own script, so the model needs no memory of which conversation is asking. */
export function messageFor(id: string, { steps, delegates, fault, attaches }: Scenario, random: Random): string {
  const replies: object[][] = steps.map((calls, step) =>
    calls.map(([tool, fate = "fine"], index) => ({
      tool,
      // Only equal arguments find each other in the cache.
      input:
        tool === "look_cached"
          ? { op: "price", fate, ms: 0 }
          : { op: `${id}.${step}.${index}`, fate, ms: random.below(400) },
    })),
  );
  if (delegates) replies[0]!.push({ tool: "delegate", input: { task: messageFor(`${id}s`, delegates, random) } });
  return JSON.stringify({ id, replies, fault, attaches });
}

export const answerTo = (id: string) => `Finished ${id}.`;

export const fileFor = (id: string) => Buffer.from(`The file of ${id}.`);

export function modelOf(count: (what: string) => void): (request: MockRequest) => MockReply {
  const asked = new Set<string>();
  async function* slowly(text: string) {
    for (const word of text.split(/(?<= )/)) yield await delay(40, word);
  }
  return ({ text, step, messages, body }) => {
    const { texts } = messages.at(-1)!;
    if (!texts.includes(text) && texts.some((each) => each.startsWith("[The background call to"))) return "Noted.";
    const { id, replies, fault, attaches } = JSON.parse(text);
    if (attaches && !JSON.stringify(body).includes(fileFor(id).toString("base64"))) return "The file is missing.";
    if (attaches && !asked.has(`${id}.0`)) count("attachments that reached the model");
    const isFirst = !asked.has(`${id}.${step}`);
    asked.add(`${id}.${step}`);
    if (fault && isFirst) {
      count(`mishap: model ${fault}`);
      return fault === "throttle" ? { fault } : { stream: slowly("This text is withdrawn."), fault };
    }
    return replies[step] ? { stream: slowly(`Step ${step}.`), calls: replies[step] } : { stream: slowly(answerTo(id)) };
  };
}

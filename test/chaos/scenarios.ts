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
}

export const SCENARIOS: Record<string, Scenario> = {
  plain: { steps: [[["look"], ["pay"]], [["put"]], [["pay"]]] },
  throttled: { steps: [[["pay"]]], fault: "throttle" },
  "cut stream": { steps: [[["pay"], ["put"]]], fault: "cut" },
  "reset stream": { steps: [[["pay_reconciled"]]], fault: "reset" },
  cancelled: { steps: [[["pay"], ["put"]], [["pay_approved"], ["pay", "busy"]], [["pay_held"]]], cancels: true },
  approval: { steps: [[["look"], ["pay"], ["pay_approved"], ["pay_approved"]]] },
  background: { steps: [[["pay_in_background"], ["pay_in_background", "busy"]], [["look"]]] },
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
        ["look", "busy"],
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
};

/** A message is its own script, so the model needs no memory of which conversation is asking. */
export function messageFor(id: string, { steps, delegates, fault }: Scenario, random: Random): string {
  const replies: object[][] = steps.map((calls, step) =>
    calls.map(([tool, fate = "fine"], index) => ({
      tool,
      input: { op: `${id}.${step}.${index}`, fate, ms: random.below(400) },
    })),
  );
  if (delegates) replies[0]!.push({ tool: "delegate", input: { task: messageFor(`${id}s`, delegates, random) } });
  return JSON.stringify({ id, replies, fault });
}

export const answerTo = (id: string) => `Finished ${id}.`;

export function modelOf(count: (what: string) => void): (request: MockRequest) => MockReply {
  const asked = new Set<string>();
  async function* slowly(text: string) {
    for (const word of text.split(/(?<= )/)) yield await delay(40, word);
  }
  return ({ text, step, messages }) => {
    const { texts } = messages.at(-1)!;
    if (!texts.includes(text) && texts.some((each) => each.startsWith("[The background call to"))) return "Noted.";
    const { id, replies, fault } = JSON.parse(text);
    const isFirst = !asked.has(`${id}.${step}`);
    asked.add(`${id}.${step}`);
    if (fault && isFirst) {
      count(`fault: model ${fault}`);
      return fault === "throttle" ? { fault } : { stream: slowly("This text is withdrawn."), fault };
    }
    return replies[step] ? { stream: slowly(`Step ${step}.`), calls: replies[step] } : { stream: slowly(answerTo(id)) };
  };
}

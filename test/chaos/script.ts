import { setTimeout as delay } from "node:timers/promises";
import type { MockFault, MockReply, MockRequest } from "outlast/testing";
import type { Arena } from "./arena.ts";
import { randomOf } from "./random.ts";
import type { Fate, Scenario } from "./scenarios.ts";

/** Long enough for an interrupt or a reset to fall inside the call. */
const SLOW_MS = 4000;

/** A message is its own script, so the model needs no memory of which conversation is asking. */
export interface Script extends Pick<Scenario, "fault" | "attaches"> {
  id: string;
  replies: { tool: string; input: { op?: string; fate?: Fate; ms?: number; task?: string } }[][];
}

/** `repeated` is the message whose calls these repeat, if that is not this one. */
export function scriptFor(id: string, scenario: Scenario, arena: Arena, repeated?: string): Script {
  const { steps, delegates = [], fault, attaches, resends, resets } = scenario;
  const repeats = repeated ?? (scenario.repeats && id);
  const inputFor = (tool: string, fate: Fate, place: string) => {
    // Only equal arguments find each other in the cache.
    if (tool === "look_cached") return { op: "price", fate, ms: 0 };
    // The key alone makes these the same effect, so their other arguments differ.
    if (tool === "pay_keyed") return { op: arena.sharedKey(), fate, ms: randomOf(arena.seed, id).below(2000) };
    const op = repeats ? `${repeats}.${tool}` : `${id}.${place}`;
    const isSlow = place === "0.0" && (resends === "interrupt" || resets === "into");
    return { op, fate, ms: isSlow ? SLOW_MS : randomOf(arena.seed, `pause ${op}`).below(400) };
  };
  const replies: Script["replies"] = steps.map((calls, step) =>
    calls.map(([tool, fate = "fine"], index) => ({ tool, input: inputFor(tool, fate, `${step}.${index}`) })),
  );
  for (const [index, delegated] of delegates.entries()) {
    const task = JSON.stringify(scriptFor(`${id}s${index}`, delegated, arena, repeats));
    replies[0]!.push({ tool: "delegate", input: { task } });
  }
  return { id, replies, fault, attaches };
}

/** The id of the message whose script names this effect. */
export const messageOf = (op: string) => op.split(".")[0]!;

export const answerTo = (id: string) => `Finished ${id}.`;

export const fileFor = (id: string) => Buffer.from(`The file of ${id}.`);

/** While `outages` has a fault, every request gets it. */
export function modelOf(count: (what: string) => void, outages: MockFault[]): (request: MockRequest) => MockReply {
  const asked = new Set<string>();
  async function* slowly(text: string) {
    for (const word of text.split(/(?<= )/)) yield await delay(40, word);
  }
  return ({ text, step, messages, body }) => {
    if (outages[0]) {
      count("model requests during an outage");
      return { fault: outages[0] };
    }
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

import { setTimeout as delay } from "node:timers/promises";
import type { MockFault, MockReply, MockRequest } from "outlast/testing";
import type { Arena } from "./arena.ts";
import { randomOf } from "./random.ts";
import type { Fate, Scenario } from "./scenarios.ts";

/** Long enough for an interrupt, an edit or a reset to fall inside the call. */
const SLOW_MS = 4000;
/** An outage strikes one message in this many, so that the others keep the workers busy for the other faults. */
const OUTAGE_EVERY = 4;

/** Stands for the name of a scheduled run, which the model reads in its instructions. */
export const SCHEDULED = "$RUN";

/** A message is its own script, so the model needs no memory of which conversation is asking. */
export interface Script extends Pick<Scenario, "fault" | "attaches"> {
  id: string;
  replies: { tool: string; input: Record<string, string | number> }[][];
}

/** `repeated` is the message whose calls these repeat, if that is not this one. */
export function scriptFor(id: string, scenario: Scenario, arena: Arena, repeated?: string): Script {
  const { steps, delegates = [], wakes, fault, attaches, resends, resets } = scenario;
  const repeats = repeated ?? (scenario.repeats && id);
  const inputFor = (tool: string, fate: Fate, place: string): Record<string, string | number> => {
    if (tool === "hand_over") return {};
    if (tool === "ask_user") return { question: `${id}.${place}` };
    // Only equal arguments find each other in the cache.
    if (tool === "look_cached") return { op: "price", fate, ms: 0 };
    // The key alone makes these the same effect, so their other arguments differ.
    if (tool === "pay_keyed") return { op: arena.sharedKey(), fate, ms: randomOf(arena.seed, id).below(2000) };
    const op = repeats ? `${repeats}.${tool}` : `${id}.${place}`;
    const isSlow = place === "0.0" && (resends === "interrupt" || resends === "edit" || resets === "into");
    return { op, fate, ms: isSlow ? SLOW_MS : randomOf(arena.seed, `pause ${op}`).below(400) };
  };
  const calls: Script["replies"] = steps.map((calls, step) =>
    calls.map(([tool, fate = "fine"], index) => ({ tool, input: inputFor(tool, fate, `${step}.${index}`) })),
  );
  const replies: Script["replies"] = scenario.asCode ? [[{ tool: "run_code", input: { code: codeOf(calls) } }]] : calls;
  for (const [index, delegated] of delegates.entries()) {
    const task = JSON.stringify(scriptFor(`${id}s${index}`, delegated, arena, repeats));
    replies[0]!.push({ tool: "delegate", input: { task } });
  }
  if (wakes) {
    const message = JSON.stringify(scriptFor(wakeIdOf(id), wakes, arena));
    replies[0]!.push({ tool: "remind", input: { after: "2s", message } });
  }
  return { id, replies, fault, attaches };
}

/** Makes each step's calls side by side, and returns how many it made. */
function codeOf(steps: Script["replies"]): string {
  const lines = steps.map((calls) => {
    const made = calls.map(({ tool, input }) => `tools.${tool}(${JSON.stringify(input)})`);
    return `made += (await Promise.allSettled([${made}])).length;`;
  });
  return ["let made = 0;", ...lines, "return made;"].join("\n");
}

/** The id of the message whose script names this effect. */
export const messageOf = (op: string) => op.split(".")[0]!;

export const wakeIdOf = (id: string) => `${id}w`;

export const answerTo = (id: string) => `Finished ${id}.`;

export const replyTo = (question: string) => `Reply to ${question}.`;

export const fileFor = (id: string) => Buffer.from(`The file of ${id}.`);

/** While `outages` has a fault, every request for some messages gets it. */
export function modelOf(count: (what: string) => void, outages: MockFault[]): (request: MockRequest) => MockReply {
  const asked = new Set<string>();
  async function* slowly(text: string) {
    for (const word of text.split(/(?<= )/)) yield await delay(40, word);
  }
  return (request) => {
    const { script, step } = placeOf(request);
    const { id, replies, fault, attaches } = script;
    if (outages[0] && randomOf(0, id).below(OUTAGE_EVERY) === 0) {
      count("model requests during an outage");
      return { fault: outages[0] };
    }
    if (step > 0 && request.messages.at(-1)!.texts.some((each) => each.startsWith("[The background call to")))
      return "Noted.";
    if (attaches && !JSON.stringify(request.body).includes(fileFor(id).toString("base64")))
      return "The file is missing.";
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

/** The newest script, from a user or a wake-up, and how many replies it has had. */
function placeOf({ messages, system }: MockRequest): { script: Script; step: number } {
  const run = /run\d+/.exec(system)?.[0] ?? "";
  let step = 0;
  for (const { role, texts } of messages.toReversed()) {
    if (role === "assistant") step++;
    const text = texts.findLast((each) => /^(\{|\[A wake-up is due)/.test(each));
    if (text === undefined) continue;
    const json = text.startsWith("{") ? text : JSON.parse(text.slice(text.indexOf('"'), -1));
    return { script: JSON.parse(json.replaceAll(SCHEDULED, run)), step };
  }
  throw new Error("The request has no script.");
}

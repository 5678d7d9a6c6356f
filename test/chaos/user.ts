import { setTimeout as delay } from "node:timers/promises";
import { type Answer, attachment, type ConversationEvent, type Json, type Request } from "outlast";
import type { Conversation } from "outlast/client";
import { NEVER } from "../../core/unknown.ts";
import { ofType } from "../support/events.ts";
import type { Arena } from "./arena.ts";
import { opOf } from "./operator.ts";
import { hasCode, persist } from "./persist.ts";
import { type Random, randomOf } from "./random.ts";
import { fileFor, messageFor, type Scenario, scenariosFor } from "./scenarios.ts";

/** What one user did and saw, for the checks. */
export interface Witness {
  workflowId: string;
  /** The conversation and its children have closed, and all that there is to see of them is gathered. */
  isWhole: boolean;
  /** The messages that were accepted, and what waiting for each one's answer gave. */
  messages: { id: string; cancelled: boolean; outcome: Answer | Error }[];
  /** The decisions that were acknowledged. */
  decisions: { requestId: string; by: string }[];
  followers: ConversationEvent[][];
  transcript: ConversationEvent[];
  /** What asking for each large result gave, by call id. */
  results: Record<string, Json>;
}

export function newWitness(workflowId: string): Witness {
  return { workflowId, isWhole: false, messages: [], decisions: [], followers: [], transcript: [], results: {} };
}

/** Talks for as long as it is told to, then ends the conversation. */
export async function converse(
  arena: Arena,
  witness: Witness,
  { index, isFollowed, goesOn }: { index: number; isFollowed: boolean; goesOn(sent: number): boolean },
): Promise<void> {
  const random = randomOf(arena.seed, `user ${index}`);
  const [chat, elsewhere] = arena.clients.map((client) => client.conversation("agent", `c${index}`));
  const deciding = new Map<string, Promise<unknown>>();
  const onRequest = (request: Request) => {
    // An unknown outcome that no turn holds is left to the operator.
    if (request.expiresAt === NEVER || deciding.has(request.id)) return;
    deciding.set(request.id, arena.watch(decide(arena, [chat!, elsewhere!], request, witness)));
  };
  // With no follower, a user hears of requests from the agent's hook alone.
  if (isFollowed) witness.followers = [[], []];
  else arena.ledger.inboxes.set(witness.workflowId, onRequest);
  const following = witness.followers.map((seen, place) =>
    place === 0
      ? follow(chat!, seen, onRequest)
      : followInBursts(elsewhere!, seen, randomOf(arena.seed, `follower ${index}`)),
  );
  following.forEach(arena.watch);

  const scenarios = scenariosFor({ hasServers: arena.services.settings.storage !== undefined });
  for (let sent = 0; goesOn(sent); ) {
    await delay(random.below(1000), undefined, { signal: arena.signal });
    const burst = Array.from({ length: random.chance(0.25) && goesOn(sent + 1) ? 2 : 1 }, () => {
      const scenario = sent === 0 ? scenarios[index % scenarios.length]! : random.pick(scenarios);
      return ask(arena, chat!, `c${index}m${sent++}`, scenario);
    });
    witness.messages.push(...(await Promise.all(burst)));
  }
  arena.ledger.inboxes.delete(witness.workflowId);
  await Promise.all(deciding.values());
  await persist(arena, () => chat!.end());
  await Promise.all(following);
  witness.transcript = await persist(arena, () => chat!.transcript());
  for (const { tool, status, callId } of ofType(witness.transcript, "call_finished")) {
    if (tool !== "look_large" || status !== "ok") continue;
    witness.results[callId] = await persist(arena, () => chat!.result(callId)).catch(String);
  }
}

/** Nobody talks to a sub-agent, so all that there is of it is its transcript. */
export async function witnessSubAgent(arena: Arena, workflowId: string): Promise<Witness> {
  const transcript = await persist(arena, () => arena.clients[0]!.conversationOf(workflowId).transcript());
  return { ...newWitness(workflowId), transcript, isWhole: true };
}

async function ask(arena: Arena, chat: Conversation, id: string, scenario: Scenario): Promise<Witness["messages"][0]> {
  const random = randomOf(arena.seed, id);
  const text = messageFor(id, scenario, random);
  const attachments = scenario.attaches ? [attachment({ data: fileFor(id), mediaType: "text/plain", name: id })] : [];
  const send = () => persist(arena, () => chat.send(text, { messageId: id, attachments }));
  const turn = await send();
  if (random.chance(0.2)) {
    await send();
    arena.count("mishap: repeated send");
  }
  if (scenario.cancels) {
    await delay(random.below(2000));
    await persist(arena, () => turn.cancel());
    arena.count("mishap: cancel");
  }
  return { id, cancelled: scenario.cancels === true, outcome: await turn.answer().catch((error) => error) };
}

/** Two people answer each approval at once, and disagree. */
async function decide(arena: Arena, [one, other]: Conversation[], request: Request, witness: Witness): Promise<void> {
  const op = opOf(request);
  const random = randomOf(arena.seed, op);
  const as = async (by: string, pauseMs: number, answer: (who: { by: string }) => Promise<void>) => {
    await delay(pauseMs);
    try {
      await persist(arena, () => answer({ by }));
      witness.decisions.push({ requestId: request.id, by });
    } catch (error) {
      if (!hasCode(error, "already_answered")) throw error;
    }
  };
  if (request.kind === "unknown") {
    return as("supervisor", 0, (who) => one!.settle(request.id, { ...who, happened: arena.ledger.audit(op) }));
  }
  if (request.kind === "result") {
    await arena.ledger.take({ point: "after the effect", tool: request.tool, op, key: request.id });
    return as("webhook", random.below(400), (who) => other!.resolve(request.id, op, who));
  }
  await Promise.all([
    as("approver", random.below(200), (who) => one!.approve(request.id, who)),
    as("denier", random.below(400), (who) => other!.deny(request.id, who)),
  ]);
}

async function follow(chat: Conversation, seen: ConversationEvent[], onRequest: (request: Request) => void) {
  for await (const event of chat.events()) {
    seen.push(event);
    if (event.type === "request_opened") onRequest(event.request);
  }
}

/** Hangs up every few events, and comes back with its cursor. */
async function followInBursts(chat: Conversation, seen: ConversationEvent[], random: Random): Promise<void> {
  for (let hungUp = true; hungUp; ) {
    hungUp = false;
    for await (const event of chat.events({ after: seen.findLast(({ cursor }) => cursor)?.cursor })) {
      seen.push(event);
      hungUp = event.cursor !== undefined && random.chance(0.1);
      if (hungUp) break;
    }
  }
}

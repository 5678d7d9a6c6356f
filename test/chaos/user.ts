import { setTimeout as delay } from "node:timers/promises";
import { type Answer, ConversationError, type ConversationEvent, type Request, UnavailableError } from "outlast";
import type { Conversation } from "outlast/client";
import { type Random, randomOf } from "./random.ts";
import type { Arena } from "./run.ts";
import { messageFor, SCENARIOS } from "./scenarios.ts";

/** What one user did and saw, for the checks. */
export interface Witness {
  workflowId: string;
  /** The messages that were accepted, and what waiting for each one's answer gave. */
  messages: { id: string; cancelled: boolean; outcome: Answer | Error }[];
  /** The decisions that were acknowledged. */
  decisions: { requestId: string; by: string }[];
  followers: ConversationEvent[][];
  transcript: ConversationEvent[];
}

/** Talks until the faults are over, then ends the conversation. */
export async function converse(arena: Arena, index: number, isOver: () => boolean): Promise<Witness> {
  const random = randomOf(arena.seed, `user ${index}`);
  const [chat, elsewhere] = arena.clients.map((client) => client.conversation("agent", `c${index}`));
  const { workflowId } = chat!;
  const witness: Witness = { workflowId, messages: [], decisions: [], followers: [], transcript: [] };
  const deciding: Promise<unknown>[] = [];
  const onRequest = (request: Request) =>
    deciding.push(arena.watch(decide(arena, [chat!, elsewhere!], request, witness)));
  const following = [follow(chat!, onRequest), followInBursts(elsewhere!, randomOf(arena.seed, `follower ${index}`))];
  following.forEach(arena.watch);

  const names = Object.keys(SCENARIOS);
  for (let sent = 0; sent === 0 || !isOver(); ) {
    const burst = Array.from({ length: random.chance(0.25) ? 2 : 1 }, () => {
      const scenario = sent === 0 ? names[index % names.length]! : random.pick(names);
      return ask(arena, chat!, `c${index}m${sent++}`, scenario);
    });
    witness.messages.push(...(await Promise.all(burst)));
  }
  await Promise.all(deciding);
  await persist(arena, () => chat!.end());
  witness.followers = await Promise.all(following);
  witness.transcript = await persist(arena, () => chat!.transcript());
  return witness;
}

/** Nobody talks to a sub-agent, so all that there is of it is its transcript. It reports just before it closes. */
export async function witnessOfSubAgent(arena: Arena, workflowId: string): Promise<Witness> {
  const transcript = (await follow(arena.clients[0]!.conversationOf(workflowId), () => {})).filter(
    ({ cursor }) => cursor,
  );
  return { workflowId, messages: [], decisions: [], followers: [], transcript };
}

async function ask(arena: Arena, chat: Conversation, id: string, name: string): Promise<Witness["messages"][0]> {
  const [scenario, random] = [SCENARIOS[name]!, randomOf(arena.seed, id)];
  const text = messageFor(id, scenario, random);
  const send = () => persist(arena, () => chat.send(text, { messageId: id }));
  const turn = await send();
  if (random.chance(0.2)) await send();
  if (scenario.cancels) {
    await delay(random.below(2000));
    await persist(arena, () => turn.cancel());
    arena.count("fault: cancel");
  }
  return { id, cancelled: scenario.cancels === true, outcome: await turn.answer().catch((error) => error) };
}

/** Two people answer each approval at once, and disagree. */
async function decide(arena: Arena, [one, other]: Conversation[], request: Request, witness: Witness): Promise<void> {
  const { op } = request.input as { op: string };
  const random = randomOf(arena.seed, op);
  const as = async (by: string, pauseMs: number, answer: (who: { by: string }) => Promise<void>) => {
    await delay(pauseMs);
    try {
      await persist(arena, () => answer({ by }));
      witness.decisions.push({ requestId: request.id, by });
    } catch (error) {
      if (!(error instanceof ConversationError && error.code === "already_answered")) throw error;
    }
  };
  if (request.kind === "unknown") {
    return as("operator", 0, (who) => one!.settle(request.id, { ...who, happened: arena.ledger.audit(op) }));
  }
  await Promise.all([
    as("approver", random.below(200), (who) => one!.approve(request.id, who)),
    as("denier", random.below(400), (who) => other!.deny(request.id, who)),
  ]);
}

async function follow(chat: Conversation, onRequest: (request: Request) => void): Promise<ConversationEvent[]> {
  const seen: ConversationEvent[] = [];
  for await (const event of chat.events()) {
    seen.push(event);
    if (event.type === "request_opened") onRequest(event.request);
  }
  return seen;
}

/** Hangs up every few events, and comes back with its cursor. */
async function followInBursts(chat: Conversation, random: Random): Promise<ConversationEvent[]> {
  const seen: ConversationEvent[] = [];
  for (let hungUp = true; hungUp; ) {
    hungUp = false;
    for await (const event of chat.events({ after: seen.findLast(({ cursor }) => cursor)?.cursor })) {
      seen.push(event);
      hungUp = event.cursor !== undefined && random.chance(0.1);
      if (hungUp) break;
    }
  }
  return seen;
}

/** Tries again only where the client's own error says to. Answers and events must ride out an outage unaided. */
async function persist<T>({ signal }: Arena, request: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      const isUnconfirmed = error instanceof ConversationError && error.code === "unconfirmed";
      if (!isUnconfirmed && !(error instanceof UnavailableError)) throw error;
    }
    await delay(200, undefined, { signal });
  }
}

import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { type Client, type Conversation, connect } from "outlast/client";
import { type ActionCounter, startActionCounter } from "../../test/support/action-counter.ts";
import { now } from "../clock.ts";
import type { Figure } from "../figures.ts";
import type { Options } from "../options.ts";
import { CLI, inRepo, startNode, stop, whenReady } from "../processes.ts";
import { NAMESPACE, type Stage, withStage } from "../stage.ts";

/** A call to a tool, and then 10 s of text at 20 tokens a second. */
const TURN = "report 200";
const TOOL_SECONDS = 600;
/** The length of a tool's call by which its progress has stopped adding heartbeats. */
const SETTLED_SECONDS = 10;
const REST_MS = 4000;

interface Meter extends Stage {
  client: Client;
  counter: ActionCounter;
  newChat(): Conversation;
}

/** What Temporal Cloud would bill, counted by a proxy that the worker and the client both go through. */
export async function actions({ toolSeconds = TOOL_SECONDS }: Options): Promise<Figure[]> {
  const alone = await withMeter({}, async (meter) => [
    await asked(meter, "Two steps and 10 s of text, by ask", TURN, 20),
    await ran(meter),
    ...(await followed(meter, "events()", 60)),
    await asked(meter, "The same by ask, with a once call", `${TURN} pay`),
    await idled(meter),
    ...(await Promise.all([longTool(meter, toolSeconds, false), longTool(meter, toolSeconds, true)])),
  ]);
  return [...alone, ...(await withMeter({ redis: true }, (meter) => followed(meter, "Redis", 20)))];
}

function withMeter<T>(options: { redis?: boolean }, use: (meter: Meter) => Promise<T>): Promise<T> {
  return withStage(options, async (stage) => {
    const counter = await startActionCounter(stage.address);
    const { address } = counter;
    const env: Record<string, string> = { ...stage.envFor("bench"), TEMPORAL_ADDRESS: address };
    const worker = startNode([CLI, "worker", "--config", inRepo("bench/actions.config.ts")], env);
    await whenReady(worker);
    const redisUrl = env.OUTLAST_REDIS_URL;
    const client = await connect({ address, namespace: NAMESPACE, taskQueue: "bench", storage: "", redisUrl });
    const newChat = (): Conversation => client.conversation("bench", randomUUID());
    try {
      await newChat().ask("steps 3");
      return await use({ ...stage, client, counter, newChat });
    } finally {
      await Promise.all([client.close(), stop(worker)]);
      counter.close();
    }
  });
}

async function asked({ newChat, counter }: Meter, name: string, text: string, atMost?: number): Promise<Figure> {
  const chat = newChat();
  await chat.ask(text);
  return { name, value: counter.billOf(chat).actions, unit: "Actions", atMost };
}

async function ran({ client, counter }: Meter): Promise<Figure> {
  const id = randomUUID();
  await client.run("bench", TURN, { id });
  return { name: "The same by run", value: counter.billOf({ workflowId: id }).actions, unit: "Actions", atMost: 20 };
}

async function followed({ newChat, counter }: Meter, over: string, atMost: number): Promise<Figure[]> {
  const chat = newChat();
  const times: number[] = [];
  for await (const { type } of (await chat.send(TURN)).events()) if (type === "text_delta") times.push(now());
  const { actions, describes } = counter.billOf(chat);
  const rate = ((times.length - 1) * 1000) / (Math.max(...times) - Math.min(...times));
  return [
    { name: `The same, followed over ${over}`, value: actions, unit: "Actions", atMost },
    { name: "Its pieces of text", value: rate, unit: "a second", atLeast: 3 },
    { name: "Its describes, which are no Actions", value: describes, unit: "" },
  ];
}

/** With no timer left open, nothing happens to a conversation until its next message, however long that takes. */
async function idled({ newChat, counter, temporal }: Meter): Promise<Figure> {
  const chat = newChat();
  await chat.ask("steps 51");
  const before = counter.billOf(chat).actions;
  await delay(REST_MS);
  const events = (await temporal.workflow.getHandle(chat.workflowId).fetchHistory()).events ?? [];
  const started = events.filter((event) => event.timerStartedEventAttributes);
  const ended = events.filter((event) => event.timerFiredEventAttributes || event.timerCanceledEventAttributes);
  if (started.length > ended.length) throw new Error("The idle conversation has a timer, so its month is not known.");
  const value = counter.billOf(chat).actions - before;
  return { name: "A conversation of 50 steps that idles for a month", value, unit: "Actions", atMost: 5 };
}

/** A shorter call is extrapolated, at the pace of heartbeats that it had once it had settled. */
async function longTool({ newChat, counter, temporal }: Meter, seconds: number, reports: boolean): Promise<Figure> {
  const chat = newChat();
  const turn = await chat.send(`work ${seconds} ${reports}`);
  const pace = async (): Promise<number> => {
    const beats = new Set<number>();
    for (const end = now() + seconds * 1000; now() < end; await delay(500)) {
      if (now() < end - (seconds - SETTLED_SECONDS) * 1000) continue;
      const { raw } = await temporal.workflow.getHandle(chat.workflowId).describe();
      const time = raw.pendingActivities?.[0]?.lastHeartbeatTime;
      if (time) beats.add(Number(time.seconds) + (time.nanos ?? 0) / 1e9);
    }
    return (beats.size - 1) / (Math.max(...beats) - Math.min(...beats));
  };
  const follow = async (): Promise<void> => {
    for await (const _ of turn.events());
  };
  const [perSecond] = await Promise.all([seconds < TOOL_SECONDS ? pace() : 0, reports ? follow() : turn.answer()]);
  const name = reports ? "The same, followed, with progress 20 times a second" : "A turn with a tool of 10 minutes";
  const value = counter.billOf(chat).actions + Math.ceil((TOOL_SECONDS - seconds) * perSecond);
  return { name, value, unit: "Actions", atMost: 130 };
}

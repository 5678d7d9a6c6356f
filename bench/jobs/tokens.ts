import { setTimeout as delay } from "node:timers/promises";
import { now } from "../clock.ts";
import { type Figure, median, quantile } from "../figures.ts";
import { type Rig, withRig } from "../rig.ts";

/** At 20 a second. */
const TOKENS = 400;
const STAGGER_MS = 50;

export function tokensOverTemporal(): Promise<Figure[]> {
  return withRig({}, (rig) => tokenDelays(rig, { streams: 10, over: "Temporal alone", atMost: 250 }));
}

export function tokensOverRedis(): Promise<Figure[]> {
  return withRig({ redis: true }, (rig) => tokenDelays(rig, { streams: 100, over: "Redis", atMost: 20 }));
}

async function tokenDelays(
  rig: Rig,
  { streams, over, atMost }: { streams: number; over: string; atMost: number },
): Promise<Figure[]> {
  const each = await Promise.all(
    Array.from({ length: streams }, (_, index) => delay(index * STAGGER_MS).then(() => follow(rig))),
  );
  // Only the tokens that were written while every stream was running count.
  const from = Math.max(...each.map((tokens) => tokens[0]?.written ?? Number.NaN));
  const until = Math.min(...each.map((tokens) => tokens.at(-1)?.written ?? Number.NaN));
  const delays = each
    .flat()
    .filter(({ written }) => written >= from && written <= until)
    .map(({ written, read }) => read - written);
  return [
    { name: `Token to client, ${over}, ${streams} streams: median`, value: median(delays), unit: "ms", atMost },
    { name: "95th percentile", value: quantile(delays, 0.95), unit: "ms" },
  ];
}

async function follow(rig: Rig): Promise<{ written: number; read: number }[]> {
  const turn = await rig.newChat().send(`stream ${TOKENS}`);
  const tokens: { written: number; read: number }[] = [];
  for await (const event of turn.events()) {
    if (event.type !== "text_delta") continue;
    for (const token of event.text.trim().split(" ")) tokens.push({ written: Number(token), read: now() });
  }
  return tokens;
}

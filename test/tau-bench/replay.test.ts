import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { TurnError } from "outlast/client";
import pMap from "p-map";
import { describe, expect } from "vitest";
import { type Defer, test, type World } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { spawnSurvivor, spawnWorker } from "../support/worker-process.ts";
import { WRITES } from "./agent.mjs";
import { type Recording, readRecordings, type Step, TOOLS_FILE } from "./recordings.ts";

const config = new URL("agent.mjs", import.meta.url);
const recordings = readRecordings();
const writes = ({ call, result }: Step) => call && WRITES.test(call.tool) && !result?.startsWith("Error: ");
const longest = ({ turns }: Recording) => Math.max(...turns.map(({ steps }) => steps.length));

/** Plays the model and the airline from the recordings, and counts how often each step's write ran. */
async function stage(world: World, defer: Defer, before: (moment: "reply" | "result") => unknown = () => {}) {
  const places = new Map<string, { steps: Step[]; earlierReplies?: number; step?: Step }>();
  const runs = new Map<Step, number>();

  world.mock.play(async ({ messages }) => {
    const place = places.get(/Recording (\S+)\./.exec(messages[0]!.texts.join("\n"))![1]!)!;
    const replies = messages.filter(({ role }) => role === "assistant").length;
    place.earlierReplies ??= replies;
    place.step = place.steps[replies - place.earlierReplies]!;
    const { text, call } = place.step;
    await before("reply");
    return { text, calls: call && [call] };
  });
  const airline = createServer(async (request, response) => {
    const [, action, id] = request.url!.split("/");
    const step = places.get(id!)!.step!;
    if (action === "run" && writes(step)) {
      runs.set(step, (runs.get(step) ?? 0) + 1);
      await before("result");
    }
    response.end(JSON.stringify({ happened: runs.has(step), result: step.result }));
  });
  await once(airline.listen(0, "127.0.0.1"), "listening");
  defer(() => airline.close().closeAllConnections());

  /** Returns a line for each thing that differs from the recording. */
  async function replay({ id, turns }: Recording): Promise<string[]> {
    const chat = world.client.conversation("airline", randomUUID(), { actor: { id } });
    const differences: string[] = [];
    for (const [index, { message, steps }] of turns.entries()) {
      places.set(id, { steps });
      const answer = await chat
        .ask(index === 0 ? `Recording ${id}. ${message}` : message)
        .catch((error) => (error instanceof TurnError ? error : Promise.reject(error)));
      const differ = (what: string) => differences.push(`${id}, turn ${index + 1}: ${what}`);
      if (answer instanceof TurnError) {
        differ(answer.reason);
        continue;
      }
      if (answer.steps !== steps.length || answer.text !== steps.at(-1)!.text) differ("another answer");
      for (const [place, step] of steps.filter(({ call }) => call).entries()) {
        const [times, { tool, status }] = [runs.get(step) ?? 0, answer.calls[place]!];
        // A kill may stop a write before its effect. The model is then told so, but a recording cannot ask again.
        if (writes(step) && status !== ["error", "ok"][times]) differ(`${tool} ran ${times} times, and is ${status}`);
      }
    }
    return differences;
  }

  const AIRLINE_URL = `http://127.0.0.1:${(airline.address() as AddressInfo).port}`;
  return { replay, runs, env: { AIRLINE_URL, AIRLINE_TOOLS: TOOLS_FILE, AIRLINE_POLICY: recordings[0]!.policy } };
}

describe.skipIf(recordings.length === 0)("τ-bench's conversations (skipped without ../shared/data)", () => {
  test("the longest turn, of 26 calls, fits the default limits", async ({ world, defer }) => {
    const opened = await world({ mock: { record: false } });
    const { replay, env } = await stage(opened, defer);
    await spawnSurvivor(opened, { config, env });

    expect(await replay(recordings.find((each) => longest(each) >= 26)!)).toEqual([]);
  });

  test.runIf(TEST_ALL)(
    "under kills, every turn ends as recorded and no write runs twice or is misreported",
    { timeout: 1_200_000 },
    async ({ world, defer }) => {
      const opened = await world({ mock: { record: false } });
      const every = { reply: 100, result: 8 };
      const seen = { reply: 0, result: 0 };
      const kills = { reply: 0, result: 0 };
      const { replay, runs, env } = await stage(opened, defer, async (moment) => {
        if (++seen[moment] % every[moment] !== 0) return;
        worker = worker.then(async (old) => {
          await old.kill();
          kills[moment]++;
          return spawnWorker(opened, { config, env, defer });
        });
        await worker;
      });
      let worker = spawnWorker(opened, { config, env, defer });
      await worker;

      const differences = await pMap(recordings, replay, { concurrency: 25 });

      const turns = recordings.flatMap((each) => each.turns);
      const asked = turns.flatMap(({ steps }) => steps).filter(writes).length;
      console.log({ turns: turns.length, writes: { asked, ran: runs.size }, kills });
      expect(differences.flat()).toEqual([]);
      expect(Math.min(kills.reply, kills.result)).toBeGreaterThan(5);
    },
  );
});

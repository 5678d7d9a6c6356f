// `npm run record-histories` plays each scenario that is not stored yet. A released one is never replaced.

import { homedir, hostname, tmpdir } from "node:os";
import { expect } from "vitest";
import { Cipher } from "../../encryption/cipher.ts";
import { openPayload } from "../../encryption/codec.ts";
import { Keys } from "../../encryption/keys.ts";
import { type Defer, test, type WorkerSetup, type World, type WorldOptions } from "../support/harness.ts";
import { bytesOf, type History, taskFailures } from "../support/history.ts";
import { replay } from "./replay.ts";
import { isStored, JOURNALS, KEYS, readFiles, store } from "./stored.ts";
import { tools } from "./tools.ts";

type Options = WorldOptions & WorkerSetup & { worker?: Parameters<World["addWorker"]>[1] };
export type Stage = World & { worker: Awaited<ReturnType<World["addWorker"]>>; defer: Defer; folder: string };

// A stack trace names this machine's folders, and one inside an encrypted payload cannot be taken out later.
Error.stackTraceLimit = 0;

/**
 * Stores the histories of the world's chat, or of the workflows that `play` returns, and all that it leaves in `folder`.
 * The agent has the common tools unless it is given others.
 */
export function record(
  name: string,
  given: Options | ((folder: string) => Options),
  play: (stage: Stage) => Promise<readonly { workflowId: string }[] | undefined>,
): void {
  test.skipIf(isStored(name))(name, async ({ world: openWorld, defer, folder }) => {
    const options = typeof given === "function" ? given(folder) : given;
    const world = await openWorld(options);
    const worker = await world.addWorker({ ...options, agent: { tools, ...options.agent } }, options.worker);
    const workflows = (await play({ ...world, worker, defer, folder })) ?? [world.chat];
    const histories = (await Promise.all(workflows.map((each) => world.histories(each)))).flat();
    expect(taskFailures(histories)).toEqual([]);

    const files = readFiles(folder);
    const sealed = histories.flatMap(anonymize);
    for (const [index, history] of histories.entries()) {
      files.set(`histories/${String(index + 1).padStart(2, "0")}.pb`, bytesOf(history));
    }
    const replayed = await replay(histories, folder);
    expect(replayed.flatMap(({ error }) => error ?? [])).toEqual([]);
    files.set(JOURNALS, Buffer.from(JSON.stringify(replayed.map(({ journal }) => journal))));
    expect(tracesOfThisMachine([...files.values(), ...sealed])).toEqual([]);
    store(name, files);
  });
}

/** Takes out what names the recording's machine. Returns what the payloads hold, decrypted. */
function anonymize(history: History): Buffer[] {
  const cipher = new Cipher("payload", { keys: new Keys(KEYS), encrypt: false, who: "client" });
  const payloads: Buffer[] = [];
  const visit = (value: any): void => {
    if (typeof value !== "object" || value === null || value instanceof Uint8Array) return;
    if (value.identity) value.identity = "recorder";
    if (value.normalName) value.name = "sticky";
    if (value.stackTrace) value.stackTrace = "";
    if (value.metadata?.encoding) payloads.push(Buffer.from(openPayload(cipher, value).data ?? []));
    Object.values(value).forEach(visit);
  };
  visit(history);
  return payloads;
}

function tracesOfThisMachine(contents: Buffer[]): string[] {
  const traces = [`@${hostname()}`, process.cwd(), `${homedir()}/`, `${tmpdir()}/`, "node_modules", "127.0.0.1"];
  return contents.flatMap((bytes) =>
    traces
      .map((trace) => bytes.indexOf(trace))
      .filter((at) => at >= 0)
      .map((at) => bytes.toString("latin1", Math.max(0, at - 80), at + 80)),
  );
}

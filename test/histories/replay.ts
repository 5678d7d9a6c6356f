import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { DefaultLogger, Runtime, Worker } from "@temporalio/worker";
import { openStores } from "../../dist/stores/index.js";
import type { History } from "../support/history.ts";
import { KEYS, startOf } from "./stored.ts";

const workflowBundle = { codePath: fileURLToPath(new URL("../../dist/workflows/bundle.js", import.meta.url)) };

/** Replays each history, and gives the entries that it appended, as JSON would hold them. `folder` has the blobs. */
export async function replay(histories: History[], folder: string) {
  if (!Runtime._instance) Runtime.install({ logger: new DefaultLogger("ERROR") });
  const storage = join(folder, "storage");
  const { dataConverter, close } = await openStores({ namespace: "default", storage, keys: KEYS });
  let journal: any[] = [];
  const append = {
    fn: (_run: unknown, _previous: unknown, entry: object) => void journal.push(JSON.parse(JSON.stringify(entry))),
    callDuringReplay: true,
  };
  const sinks = { outlastContext: { seed: { fn() {} }, append }, outlastTelemetry: { report: { fn() {} } } };
  const runs = histories.map((history) => ({ workflowId: startOf(history).workflowId!, history }));
  const replayed: { error: string | undefined; journal: any[] }[] = [];
  try {
    for await (const { error } of Worker.runReplayHistories({ workflowBundle, sinks, dataConverter }, runs)) {
      replayed.push({ error: error?.message, journal });
      journal = [];
    }
  } finally {
    await close();
  }
  return replayed;
}

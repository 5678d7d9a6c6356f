import { randomUUID } from "node:crypto";
import type { Conversation } from "outlast/client";
import { type Child, OUTLAST_WORKER, startNode, stop } from "./processes.ts";
import { type Stage, withStage } from "./stage.ts";

/** A stage with one warm Outlast worker. */
export interface Rig extends Stage {
  worker: Child;
  newChat(id?: string): Conversation;
  /** Kills the worker as `kill -9` does, and starts another. */
  replaceWorker(): Promise<void>;
}

export function withRig<T>(options: { redis?: boolean }, use: (rig: Rig) => Promise<T>): Promise<T> {
  return withStage(options, async (stage) => {
    const client = await stage.clientFor("bench");
    const startWorker = (): Child => startNode(OUTLAST_WORKER, stage.envFor("bench"));
    const rig: Rig = {
      ...stage,
      worker: startWorker(),
      newChat: (id = randomUUID()) => client.conversation("bench", id),
      async replaceWorker() {
        await stop(rig.worker, "SIGKILL");
        rig.worker = startWorker();
      },
    };
    try {
      await rig.newChat().ask("steps 20");
      return await use(rig);
    } finally {
      await stop(rig.worker);
    }
  });
}

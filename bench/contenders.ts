import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startPostgres } from "../test/support/postgres.ts";
import { freePorts } from "../test/support/service.ts";
import type { Options } from "./options.ts";
import { installPeer, nodeForPeers } from "./peers/install.ts";
import { type Child, inRepo, JITI, OUTLAST_WORKER, startNode, stop, whenReady } from "./processes.ts";
import { type Stage, withStage } from "./stage.ts";

export const CONTENDERS = ["outlast", "no-inline", "floor", "ai-sdk", "strands", "dbos"] as const;
export type ContenderName = (typeof CONTENDERS)[number];

/** A worker of its own, on the task queue of its name. */
export interface Contender {
  name: ContenderName;
  worker: Child;
  /** Starts a conversation with this message, and waits for the answer. One outside Temporal has no workflow id. */
  ask(text: string): Promise<{ workflowId?: string; answer: string }>;
  close?(): Promise<void>;
}

/** Whether it is one of Temporal's own integrations, which the targets are set against. */
export function isPeer(name: string | undefined): boolean {
  return name === "ai-sdk" || name === "strands";
}

/** Whether it has a package of its own, in `peers/`. */
function isInstalled(name: ContenderName): boolean {
  return isPeer(name) || name === "dbos";
}

/** Starts those that `--only` names, or else `usual` and any peers, on one stage and one Node.js. */
export async function withContenders<T>(
  { usual, only, peers, cpuProf }: Options & { usual: ContenderName[] },
  use: (stage: Stage, contenders: Contender[]) => Promise<T>,
): Promise<T> {
  const names = only ?? CONTENDERS.filter((name) => usual.includes(name) || (peers && isInstalled(name)));
  const node = peers || names.some(isInstalled) ? await nodeForPeers() : process.execPath;
  for (const name of names.filter(isInstalled)) installPeer(name, node);
  console.log(`  Workers run on Node.js ${execFileSync(node, ["-p", "process.versions.node"])}`.trimEnd());
  return withStage({}, async (stage) => {
    const contenders = await Promise.all(
      names.map((name) => {
        if (name === "outlast" || name === "no-inline") return startOutlast(name, stage, { node, cpuProf });
        return name === "dbos" ? startDbos(stage, node) : startOther(name, stage, node);
      }),
    );
    try {
      return await use(stage, contenders);
    } finally {
      await Promise.all(contenders.map(({ worker, close }) => stop(worker).then(close)));
    }
  });
}

async function startOutlast(
  name: ContenderName,
  stage: Stage,
  { node, cpuProf }: { node: string; cpuProf: string | undefined },
): Promise<Contender> {
  const flags = cpuProf ? ["--cpu-prof", `--cpu-prof-dir=${join(cpuProf, name)}`] : [];
  const env = { ...stage.envFor(name), BENCH_NO_INLINE: name === "no-inline" ? "1" : "" };
  const worker = startNode([...flags, ...OUTLAST_WORKER], env, node);
  const [client] = await Promise.all([stage.clientFor(name), whenReady(worker)]);
  return {
    name,
    worker,
    async ask(text) {
      const chat = client.conversation("bench", randomUUID());
      return { workflowId: chat.workflowId, answer: (await chat.ask(text)).text };
    },
  };
}

async function startOther(name: ContenderName, stage: Stage, node: string): Promise<Contender> {
  const program = isPeer(name)
    ? ["--experimental-strip-types", inRepo(`bench/peers/${name}/worker.ts`)]
    : [JITI, inRepo("bench/floor/worker.ts")];
  const folder = mkdtempSync(join(tmpdir(), "outlast-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const env = { ...stage.envFor(name), BENCH_BUNDLE: join(folder, "bundle.js") };
  // In another process, so that the bundler leaves nothing in the worker's heap.
  await once(startNode([...program, "bundle"], env, node), "close");
  const worker = startNode(program, env, node);
  await whenReady(worker);
  return {
    name,
    worker,
    async ask(text) {
      const workflowId = randomUUID();
      const start = { workflowId, taskQueue: name, args: [text], workflowExecutionTimeout: "10 minutes" as const };
      return { workflowId, answer: await stage.temporal.workflow.execute("agent", start) };
    },
  };
}

async function startDbos(stage: Stage, node: string): Promise<Contender> {
  const [postgres, [port]] = await Promise.all([startPostgres(), freePorts(1)]);
  const env = { ...stage.envFor("dbos"), BENCH_POSTGRES: postgres.url, BENCH_PORT: `${port}` };
  const worker = startNode(["--experimental-strip-types", inRepo("bench/peers/dbos/worker.ts")], env, node);
  await whenReady(worker);
  return {
    name: "dbos",
    worker,
    async ask(text) {
      const response = await fetch(`http://127.0.0.1:${port}`, { method: "POST", body: text });
      return { answer: await response.text() };
    },
    close: postgres.stop,
  };
}

import { createServer } from "node:http";
import type { NativeConnection, Worker as TemporalWorker } from "@temporalio/worker";
import { resultBy } from "../core/base/abort.ts";
import { type Listening, listen } from "../core/base/listen.ts";
import { allPollersOf, somePollersOf } from "../temporal/pollers.ts";

/** Under the 1 s that Kubernetes gives a probe by default. */
const ANSWER_MS = 900;

type Readiness = "ready" | "starting" | "draining" | "failed" | "temporal_unreachable";

export interface Health extends Listening {
  watch(worker: TemporalWorker, connection: NativeConnection): void;
}

/** `/healthz` fails only where a restart would help, so an outage of Temporal restarts no worker. */
export async function serveHealth(address: string | number): Promise<Health> {
  let readiness = async (): Promise<Readiness> => "starting";
  let hasFailed = (): boolean => false;
  const server = createServer(async ({ url = "", method }, response) => {
    const answer = (code: number, status: string): void => {
      response.writeHead(code, { "content-type": "application/json", "cache-control": "no-store" });
      response.end(`${JSON.stringify({ status })}\n`);
    };
    const [path] = url.split("?");
    if (path !== "/healthz" && path !== "/readyz") return answer(404, "not_found");
    if (method !== "GET" && method !== "HEAD") return answer(405, "method_not_allowed");
    if (path === "/healthz") return hasFailed() ? answer(503, "failed") : answer(200, "alive");
    const status = await readiness();
    answer(status === "ready" ? 200 : 503, status);
  });
  return {
    ...(await listen(server, address, "OUTLAST_HEALTH_ADDRESS")),
    watch(worker, connection) {
      readiness = readinessOf(worker, connection);
      hasFailed = () => worker.getState() === "FAILED";
    },
  };
}

function readinessOf(worker: TemporalWorker, connection: NativeConnection): () => Promise<Readiness> {
  // A worker whose slots are all taken stops polling for a while, and is no less ready for that.
  let hasPolled = false;
  let asking: Promise<Readiness> | undefined;

  async function askTemporal(): Promise<Readiness> {
    const end = Date.now() + ANSWER_MS;
    const isListedBy = async (pollersOf: typeof allPollersOf): Promise<boolean | undefined> => {
      const ask = () => pollersOf(connection.workflowService, worker.options, "activity");
      const pollers = await resultBy(end, () => connection.withDeadline(end, ask));
      return pollers?.some(({ identity }) => identity === worker.options.identity);
    };
    // The first partition is asked alone, so that a slow other one does not count as an outage.
    const isListed = await isListedBy(somePollersOf);
    if (isListed === undefined) return "temporal_unreachable";
    hasPolled ||= isListed || (await isListedBy(allPollersOf)) === true;
    return hasPolled ? "ready" : "starting";
  }

  function unlessRunning(): Readiness | undefined {
    const state = worker.getState();
    if (state === "RUNNING") return undefined;
    if (state === "INITIALIZED") return "starting";
    return state === "FAILED" ? "failed" : "draining";
  }

  return async () => {
    const known = unlessRunning();
    if (known) return known;
    asking ??= askTemporal().finally(() => {
      asking = undefined;
    });
    const found = await asking;
    return unlessRunning() ?? found;
  };
}

import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Request } from "outlast";

export type Point = "before the mark" | "after the mark" | "after the effect";

export interface Report {
  point: Point | "audit" | "aborted";
  tool: string;
  /** Names one effect. The model is given it in its script, so it owes nothing to Outlast's own ids. */
  op: string;
  key: string;
  /** An MCP server and a foreign activity are told none of these three, and a result from outside has none. */
  attempt?: number;
  workflowId?: string;
  callId?: string;
  /** The worker's. A result from outside has none. */
  pid?: number;
  /** With `aborted`: the reason of the signal that aborted during an effect. */
  why?: string;
}

/** What the agent's `onRequest` hook sends. */
interface Notice {
  point: "request";
  workflowId: string;
  request: Request;
}

/** What the scheduled agent's `onResult` sends. */
interface Delivery {
  point: "result";
  workflowId: string;
  key: string;
  text: string;
}

type Arrival = Report | Notice | Delivery;

/** See report.mjs. */
export type Bug = "rejection" | "exception" | "block";

/** Says whether it takes this arrival. The call stays at its point until the promise is kept, perhaps with a bug. */
type Trap = (report: Report) => Promise<Bug | undefined> | undefined;

export type Ledger = Awaited<ReturnType<typeof startLedger>>;

export const isUndo = (tool: string) => tool.startsWith("undo:");

export const isOnce = (tool: string) => tool.startsWith("pay") || isUndo(tool);

/** Whether the tool reports to the ledger. The others are Outlast's own, such as sub-agents, scripts and questions. */
export const isReporting = (tool: string) => /^(look|put|pay)/.test(tool);

/** Whether its result is too large for the model, and kept whole in storage. */
export const isCut = (tool: string) => tool === "look_large" || tool === "look_foreign";

const PADDING: Record<string, number> = { look_large: 100_000, look_whole: 300_000, look_foreign: 1_200_000 };

export const resultOf = ({ tool, op }: { tool: string; op: string }) => op.padEnd(PADDING[tool] ?? 0, "x");

/** Whether the tool has its effect in the worker's process, which then knows how the call ended. */
export const isWorkersCode = (tool: string) => !/_(mcp|command|outside|foreign)$/.test(tool);

/** The outside world: it lives in the driver's process, and never asks Outlast or Temporal anything. */
export async function startLedger() {
  const effects = new Map<string, Report[]>();
  const reports: (Arrival & { at: Date })[] = [];
  const voided = new Set<string>();
  /** The ids of the requests that `onRequest` has heard of. */
  const announced = new Set<string>();
  const news = new EventEmitter();
  const traps = new Set<Trap>();
  const inboxes = new Map<string, (request: Request) => void>();

  /** Whether an effect took place. If it has not, it no longer can, so the answer stays true. */
  function audit(op: string): boolean {
    if (!effects.has(op)) voided.add(op);
    return effects.has(op);
  }

  async function take(report: Arrival): Promise<boolean | Bug> {
    reports.push({ at: new Date(), ...report });
    if (report.point === "result") return true;
    if (report.point === "request") {
      announced.add(report.request.id);
      inboxes.get(report.workflowId)?.(report.request);
      return true;
    }
    const { point, op } = report;
    if (point === "audit") return audit(op);
    if (point === "after the effect") {
      if (voided.has(op)) return false;
      effects.set(op, [...(effects.get(op) ?? []), report]);
      news.emit(op);
    }
    for (const trap of traps) {
      const sprung = trap(report);
      if (!sprung) continue;
      traps.delete(trap);
      return (await sprung) ?? true;
    }
    return true;
  }

  const server = createServer((request, response) => {
    json(request)
      .then((report) => take(report as Arrival))
      .then(
        (answer) => response.end(JSON.stringify(answer)),
        () => response.destroy(),
      );
  });
  // A worker that wakes from a pause would send its report on a connection that had been closed meanwhile.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    effects,
    reports,
    announced,
    traps,
    inboxes,
    take,
    audit,
    tookEffect: async (op: string) => void (effects.has(op) || (await once(news, op))),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

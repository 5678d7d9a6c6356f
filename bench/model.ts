// The mock model, in a process of its own. A message's first word picks what it does.
import { setTimeout as delay } from "node:timers/promises";
import { type MockReply, type MockRequest, startMockModel } from "outlast/testing";
import { now } from "./clock.ts";

export type ModelNews = { type: "ready"; env: Record<string, string> } | { type: "asked" | "hung_up"; text: string };

const TOKEN_MS = 50;
const stalled = new Set<string>();
const tell = (news: ModelNews): unknown => process.send?.(news);

function reply({ system, text, step, results, signal }: MockRequest): MockReply {
  if (system.startsWith("Summarize")) return "Records were looked up. ".repeat(40);
  tell({ type: "asked", text });
  const [command, count = 0] = text.split(" ");
  if (command === "steps") {
    const n = ((results[0]?.content as { n?: number } | undefined)?.n ?? 0) + 1;
    return n < Number(count) ? { calls: [{ tool: "lookup", input: { n } }] } : "Done.";
  }
  if (command === "stream") return { stream: tokens(Number(count)) };
  if (command === "wait" && step === 0) return { calls: [{ tool: "wait", input: {} }] };
  if (command === "stall" && !stalled.has(text)) {
    stalled.add(text);
    signal.addEventListener("abort", () => tell({ type: "hung_up", text }));
    return { text: "Hm", fault: "stall" };
  }
  return "An answer. ".padEnd(1024, "lorem ipsum ");
}

/** Each token is the time at which it was written. */
async function* tokens(count: number): AsyncGenerator<string> {
  for (let sent = 0; sent < count; sent++) {
    await delay(TOKEN_MS);
    yield `${now().toFixed(1)} `;
  }
}

const mock = await startMockModel(reply, { record: false });
process.on("disconnect", () => process.exit());
tell({ type: "ready", env: mock.env });

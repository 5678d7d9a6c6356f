// The mock model, in a process of its own. A message's first word picks what it does.
import { setTimeout as delay } from "node:timers/promises";
import { type MockReply, type MockRequest, startMockModel } from "outlast/testing";
import { now } from "./clock.ts";
import { numberIn } from "./task.ts";

export type ModelNews =
  | { type: "ready"; env: Record<string, string> }
  | { type: "asked" | "hung_up"; text: string; at: number }
  /** The last request of a "steps" turn: its size, and the record in each of its results. */
  | { type: "finished"; text: string; system: string; bytes: number; records: number[] };

const TOKEN_MS = 50;
const stalled = new Set<string>();
const tell = (news: ModelNews): unknown => process.send?.(news);

function reply({ system, text, step, results, messages, bytes, signal }: MockRequest): MockReply {
  if (system.startsWith("Summarize")) return "Records were looked up. ".repeat(40);
  tell({ type: "asked", text, at: now() });
  const [command, count = 0, option] = text.split(" ");
  if (command === "steps" || command === "pay") {
    const n = numberIn(results[0]?.content) + 1;
    if (n < Number(count)) return { calls: [{ tool: command === "pay" ? "pay" : "lookup", input: { n } }] };
    const records = messages.flatMap((message) => message.results).map(({ content }) => numberIn(content));
    tell({ type: "finished", text, system, bytes, records });
    return "Done.";
  }
  if (command === "refund" && step === 0) return { calls: [{ tool: "refund", input: { n: Number(count) } }] };
  if (command === "stream") return { stream: tokens(Number(count)) };
  if (command === "report" && step === 0) return { calls: [{ tool: option ?? "lookup", input: { n: 1 } }] };
  if (command === "report") return { stream: tokens(Number(count)) };
  if (command === "work" && step === 0)
    return { calls: [{ tool: "work", input: { seconds: Number(count), reports: option === "true" } }] };
  if (command === "wait" && step === 0) return { calls: [{ tool: "wait", input: {} }] };
  if (command === "stall" && !stalled.has(text)) {
    stalled.add(text);
    signal.addEventListener("abort", () => tell({ type: "hung_up", text, at: now() }));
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

// `npm run example:refunds`: a refund waits for its approval while its worker is killed and replaced.
import { join } from "node:path";
import { createInterface } from "node:readline/promises";
import { connect } from "outlast/client";
import { startDevServer, startMockModel } from "outlast/testing";
import { DemoWorker } from "../demo-worker.ts";
import { readLedger } from "./ledger.ts";
import type config from "./outlast.config.ts";
import { COMPLAINT, scriptedReply } from "./script.ts";

const worker = new DemoWorker(new URL(".", import.meta.url));
const ledger = join(worker.folder, "ledger.jsonl");
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
// The demo has a server and a model of its own, so settings meant for others must not reach it.
for (const name of Object.keys(process.env)) {
  if (/^(TEMPORAL|AWS|REFUNDS)_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
}

const [server, model] = await Promise.all([startDevServer(), startMockModel(scriptedReply)]);
await startWorker();
const client = await connect<typeof config>({ address: server.address });
const chat = client.conversation("refunds", "demo", { actor: { id: "customer-7" } });
console.log(`customer  ${COMPLAINT}`);
const turn = await chat.send(COMPLAINT);

for await (const event of turn.events()) {
  if (event.type === "call_finished") console.log(`call      ${event.tool}: ${event.status}`);
  if (event.type !== "request_opened") continue;
  const { id, tool, input } = event.request;
  console.log(`request   ${tool} ${JSON.stringify(input)}`);
  console.log(`kill -9   ${worker.kill()}. No worker is running, and the request waits.`);
  const isApproved = await askApproval();
  await startWorker();
  await (isApproved ? chat.approve(id, { by: "you" }) : chat.deny(id, { by: "you" }));
}
console.log(`agent     ${(await turn.answer()).text}`);
console.log(`Refunds in the ledger: ${(await readLedger(ledger)).length}`);
await Promise.all([client.close(), model.close(), server.stop()]);
process.exit();

/** Without a terminal there is nobody to ask, so the answer is yes. */
async function askApproval(): Promise<boolean> {
  if (!process.stdin.isTTY) return true;
  const terminal = createInterface(process.stdin, process.stdout).on("SIGINT", () => process.exit(130));
  const answer = await terminal.question("Approve? [y/N] ").catch(() => "");
  terminal.close();
  return /^y/i.test(answer.trim());
}

async function startWorker(): Promise<void> {
  const env = { ...process.env, ...model.env, TEMPORAL_ADDRESS: server.address, REFUNDS_LEDGER: ledger };
  console.log(`worker    ${await worker.start(env)} started.`);
}

// `npm run example:refunds`: a refund waits for its approval while its worker is killed and replaced.
import { type ChildProcess, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline/promises";
import { fileURLToPath } from "node:url";
import { connect } from "outlast/client";
import { startDevServer, startMockModel } from "outlast/testing";
import { readLedger } from "./ledger.ts";
import type config from "./outlast.config.ts";
import { COMPLAINT, scriptedReply } from "./script.ts";

const HERE = fileURLToPath(new URL(".", import.meta.url));

const folder = mkdtempSync(join(tmpdir(), "outlast-refunds-"));
const ledger = join(folder, "ledger.jsonl");
let worker: ChildProcess | undefined;
process.on("exit", () => {
  worker?.kill("SIGKILL");
  rmSync(folder, { recursive: true, force: true });
});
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
  worker?.kill("SIGKILL");
  console.log(`kill -9   ${worker?.pid}. No worker is running, and the request waits.`);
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

function startWorker(): Promise<void> {
  const child = spawn(process.execPath, [join(HERE, "../../dist/cli/main.js"), "worker", "--config", HERE], {
    cwd: folder,
    env: { ...process.env, ...model.env, TEMPORAL_ADDRESS: server.address, REFUNDS_LEDGER: ledger },
    stdio: ["ignore", "ignore", "pipe"],
  });
  worker = child;
  return new Promise((resolve, reject) => {
    let log = "";
    child.on("close", () => reject(new Error(`The worker did not start:\n${log}`)));
    child.stderr.on("data", (text) => {
      log += text;
      if (String(text).includes("is ready")) resolve(console.log(`worker    ${child.pid} started.`));
    });
  });
}

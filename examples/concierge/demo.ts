// `npm start`: an agent finishes its job although its worker is killed half way.
import { once } from "node:events";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { OutlastError, parseModel } from "outlast";
import { type ConversationEvent, connect } from "outlast/client";
import { startDevServer, startMockModel } from "outlast/testing";
import { DemoWorker } from "../demo-worker.ts";
import type config from "./outlast.config.ts";
import { readLedger } from "./reservations.ts";
import { scriptedReply } from "./script.ts";

const MESSAGE = "If it rains in Tokyo, cancel my outdoor reservation.";

const worker = new DemoWorker(new URL(".", import.meta.url));
const ledger = join(worker.folder, "ledger.jsonl");
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit());

try {
  await demo(parseArgs({ options: { model: { type: "string" } } }).values.model);
  process.exit();
} catch (error) {
  if (!(error instanceof OutlastError) && !String(Object(error).code).startsWith("ERR_PARSE_ARGS")) throw error;
  say(`error: ${(error as Error).message}`);
  process.exit(1);
}

async function demo(model: string | undefined): Promise<void> {
  if (model !== undefined) parseModel(model, process.env);
  // The demo has a server of its own, so settings meant for another must not reach it.
  for (const name of Object.keys(process.env))
    if (/^TEMPORAL_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
  const server = await startDevServer({ ui: true });
  const killed = new AbortController();
  const modelEnv = model ? { CONCIERGE_MODEL: model } : await startScriptedModel(killed.signal);
  const env = { ...process.env, ...modelEnv, TEMPORAL_ADDRESS: server.address, CONCIERGE_LEDGER: ledger };
  say(model ? `The model is ${model}.` : "The model is scripted. For a real one: npm start -- --model bedrock:<id>");
  say(`Temporal is real, and runs at ${server.address}.`);
  await startWorker(env);

  const client = await connect<typeof config>({ address: server.address });
  const chat = client.conversation("concierge", "demo", { actor: { id: "guest-42" } });
  const link = `${server.uiUrl}/namespaces/default/workflows/${encodeURIComponent(chat.workflowId)}`;
  const turn = await chat.send(MESSAGE);
  say(`Watch it at ${link}\n\nguest   ${MESSAGE}`);

  for await (const event of turn.events()) {
    narrate(event);
    if (event.type === "call_finished" && event.tool === "cancel_reservation" && !killed.signal.aborted) {
      const pid = worker.kill();
      killed.abort();
      say(`\nkill -9 ${pid}: the worker is dead, with the reservation cancelled and the guest not yet told.`);
      await startWorker(env);
      say("It takes over when Temporal notices the silence, in about 10 s.\n");
    }
  }
  await turn.answer();

  const cancellations = await readLedger(ledger);
  say(`\nCancellations in the ledger: ${cancellations.length} (${cancellations.map(({ id }) => id).join(", ")})`);
  say(`The run is at ${link}`);
  if (process.stdout.isTTY) {
    say("The UI stays up until you press Ctrl-C.");
    await server.crashed;
  }
  await client.close();
  await server.stop();
}

/** The script holds its reply to the cancellation until the kill, which so always lands in the middle of the turn. */
async function startScriptedModel(killed: AbortSignal): Promise<Record<string, string>> {
  const mock = await startMockModel(async (request) => {
    if (request.step === 2 && !killed.aborted) await once(killed, "abort");
    return scriptedReply(request);
  });
  return { ...mock.env, CONCIERGE_MODEL: "", AWS_PROFILE: "", AWS_BEARER_TOKEN_BEDROCK: "" };
}

async function startWorker(env: NodeJS.ProcessEnv): Promise<void> {
  say(`Worker ${await worker.start(env)} started.`);
}

function narrate(event: ConversationEvent): void {
  if (event.type === "model_replied") say(`step ${event.step}  ${event.text}`.trim());
  if (event.type === "call_started") say(`  call  ${event.tool} ${JSON.stringify(event.input)}`);
  if (event.type === "call_retrying")
    say(`  retry ${event.tool}: attempt ${event.attempt} failed, backing off. ${event.error}`);
  if (event.type === "call_finished") {
    const outcome = JSON.stringify(event.error ?? event.result ?? null);
    say(`  ${event.status.padEnd(5)} ${event.tool} ${outcome.length > 80 ? `${outcome.slice(0, 79)}…` : outcome}`);
  }
}

/** Without control characters, since a model's text must not steer the terminal. */
function say(text: string): void {
  console.log(text.replace(/(?!\n)\p{Cc}/gu, ""));
}

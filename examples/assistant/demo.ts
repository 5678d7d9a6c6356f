// `npm run assistant`: two users ask one agent about their own content, which a Python MCP server holds.
import { randomBytes, randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { bedrock, type Config, defineConfig, type Model, parseModel } from "outlast";
import { type Client, type ConversationEvent, connect, type RunInfo } from "outlast/client";
import { startDevServer, startMockModel } from "outlast/testing";
import { createWorker } from "outlast/worker";
import { serveAssistant } from "./acp.ts";
import { assistantOn } from "./assistant.ts";
import { startContentServer } from "./content-server.ts";
import { digestFor } from "./digest.ts";
import { scriptedReply } from "./script.ts";
import { SignIn } from "./sign-in.ts";

const TOUR = [
  ["user-1", "What did I post about hiking?"],
  ["user-2", "What did I post about hiking?"],
  ["user-1", "What did I post about markets?"],
  ["user-1", "What have I asked you before?"],
] as const;
const OPTIONS = {
  model: { type: "string" },
  prompted: { type: "boolean", default: false },
  digest: { type: "boolean", default: false },
  acp: { type: "boolean", default: false },
  user: { type: "string" },
  ask: { type: "string", multiple: true },
} as const;

const folder = mkdtempSync(join(tmpdir(), "outlast-assistant-"));
process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));

try {
  await demo();
  process.exit();
} catch (error) {
  say(`error: ${(error as Error).message}`);
  process.exit(1);
}

async function demo(): Promise<void> {
  const { model: label, prompted, digest, acp, user, ask } = parseArgs({ options: OPTIONS }).values;
  if (user !== undefined && !ask && !digest && !acp) throw new Error("--user goes with --ask, --digest or --acp.");
  // The demo has a server of its own, so settings meant for another must not reach it.
  for (const name of Object.keys(process.env))
    if (/^TEMPORAL_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
  process.env.OUTLAST_LOG_LEVEL = "WARN";
  const chosen = label === undefined ? await scriptedModel() : parseModel(label, process.env);
  const model: Model = prompted ? { ...chosen, options: { ...chosen.options, toolCalling: "prompt" } } : chosen;

  const signIn = new SignIn();
  const [contentUrl, temporal] = await Promise.all([
    startContentServer(folder, signIn.publicKey),
    startDevServer({ ui: true }),
  ]);
  const settings = { address: temporal.address, keys: `demo:${randomBytes(32).toString("base64")}` };
  const config = defineConfig({
    agents: { assistant: assistantOn(model, contentUrl) },
    schedules: { digest: digestFor(user ?? "user-1", (text) => say(`\nDigest of ${text}`)) },
    // A scheduled run has nobody signed in.
    ...(digest && { credentials: ({ id }) => signIn.tokenFor(id) }),
  });
  const worker = await createWorker({ ...settings, config });
  void worker.run();
  const client = await connect<typeof config>(settings);
  say(`The model is ${label ?? "scripted"}, and calls tools ${prompted ? "in text" : "natively"}.`);
  say(`Temporal is real, and so is the FastMCP server at ${contentUrl}.`);

  if (digest) await lastTwoMornings(client, config);
  for (const [id, message] of ask?.map((text) => [user ?? "user-1", text] as const) ?? (digest || acp ? [] : TOUR)) {
    const chat = client.conversation("assistant", randomUUID(), { actor: { id, token: () => signIn.tokenFor(id) } });
    const turn = await chat.send(message);
    say(`\n${id}: ${message}`);
    for await (const event of turn.events()) narrate(event);
    say(`assistant: ${(await turn.answer()).text.replaceAll("\n", "\n           ")}`);
  }

  if (acp) {
    const id = user ?? "user-1";
    const [url, token] = await Promise.all([serveAssistant(client, signIn), signIn.tokenFor(id, "12h")]);
    const args = [fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url)), "acp", "assistant", "--actor", id];
    const env = { TEMPORAL_ADDRESS: settings.address, OUTLAST_KEYS: settings.keys, OUTLAST_ACTOR_TOKEN: token };
    say(`\nAn app connects to ${url} with the bearer token of ${id}:\n${token}`);
    say(`\nAn editor runs this:\n${JSON.stringify({ command: process.execPath, args, env })}`);
  }

  if (acp || process.stdout.isTTY) {
    say(`\nThe runs are at ${temporal.uiUrl} until you press Ctrl-C.`);
    await temporal.crashed;
  }
  await Promise.all([client.close(), worker.shutdown()]);
  await temporal.stop();
}

/** Rather than wait for 07:00, it backfills. */
async function lastTwoMornings(client: Client, config: Config): Promise<void> {
  await client.schedules.sync(config);
  const period = { from: new Date(Date.now() - 3 * 86_400_000), to: new Date() };
  const times = (await client.schedules.backfill("digest", { ...period, dryRun: true })).slice(-2);
  for (const time of times) {
    await client.schedules.backfill("digest", { from: time, to: time });
    let last: RunInfo | undefined;
    while (last?.scheduledAt !== time) last = (await delay(200).then(() => client.schedules.get("digest")))?.last;
    for (const event of await client.conversationOf(last.workflowId).transcript()) narrate(event);
  }
}

async function scriptedModel(): Promise<Model> {
  const mock = await startMockModel(scriptedReply);
  Object.assign(process.env, mock.env);
  for (const name of ["AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK"]) delete process.env[name];
  process.env.OUTLAST_LOG_LEVEL = "WARN";
  return bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0");
}

function narrate(event: ConversationEvent): void {
  if (event.type === "hook_called") say(`  ${event.hook.padEnd(10)} ${event.tool}: ${event.status}`);
  if (event.type === "call_finished") say(`  model      ${event.tool}: ${event.error?.message ?? event.status}`);
  if (event.type === "warning") say(`  warning    ${event.message}`);
}

/** Without control characters, since a model's text must not steer the terminal. */
function say(text: string): void {
  console.log(text.replace(/(?!\n)\p{Cc}/gu, ""));
}

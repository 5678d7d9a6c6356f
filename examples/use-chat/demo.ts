// `npm run example:use-chat`: a React page with `useChat`, on a scripted model. Enter kills the worker.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "outlast/client";
import { type MockReply, type MockRequest, startDevServer, startMockModel } from "outlast/testing";
import { DemoWorker } from "../demo-worker.ts";
import { appServer } from "./server.ts";

function scriptedReply({ step, results: [result] }: MockRequest): MockReply {
  if (step === 0) return { calls: [{ tool: "time_zone", input: {} }] };
  if (step === 1) return { calls: [{ tool: "book", input: { time: "09:00", ...Object(result?.content) } }] };
  const news = result?.isError ? "I have booked nothing." : "Your call is booked.";
  return { stream: slowly(`${news} I write slowly, so that you can reload the page or kill the worker before I end.`) };
}

async function* slowly(text: string): AsyncGenerator<string> {
  for (const word of text.split(/(?= )/)) yield delay(400, word);
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
// The demo has a server and a model of its own, so settings meant for others must not reach it.
for (const name of Object.keys(process.env)) {
  if (/^(TEMPORAL|AWS)_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
}

const [{ address }, model] = await Promise.all([startDevServer(), startMockModel(scriptedReply)]);
const env = { ...process.env, ...model.env, TEMPORAL_ADDRESS: address };
const worker = new DemoWorker(new URL(".", import.meta.url));
const [server] = await Promise.all([connect({ address }).then(appServer), worker.start(env)]);
await once(server.listen(0, "127.0.0.1"), "listening");
console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}. Press Enter here to kill the worker.`);

for await (const _ of createInterface({ input: process.stdin })) {
  console.log(`Killed worker ${worker.kill()}. Started worker ${await worker.start(env)}.`);
}

// `npm run example:orders`: an order workflow hands an exception to an agent, and goes on with its typed answer.
import { fileURLToPath } from "node:url";
import { Client, Connection } from "@temporalio/client";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { connect } from "outlast/client";
import { startDevServer, startMockModel } from "outlast/testing";
import { DemoWorker } from "../demo-worker.ts";
import * as activities from "./activities.ts";
import { SHOP_QUEUE } from "./outlast.config.ts";
import { ORDER, scriptedReply } from "./script.ts";

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));
// The demo has a server and a model of its own, so settings meant for others must not reach it.
for (const name of Object.keys(process.env)) {
  if (/^(TEMPORAL|AWS)_|^OUTLAST_(?!CACHE|.*_BIN)/.test(name)) delete process.env[name];
}

const [server, model] = await Promise.all([startDevServer(), startMockModel(scriptedReply)]);
const { address } = server;
await new DemoWorker(new URL(".", import.meta.url)).start({ ...process.env, ...model.env, TEMPORAL_ADDRESS: address });

Runtime.install({ logger: new DefaultLogger("ERROR") });
const shop = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue: SHOP_QUEUE,
  workflowsPath: fileURLToPath(new URL("workflows.ts", import.meta.url)),
  activities,
});
const temporal = new Client({ connection: await Connection.connect({ address }) });

console.log(`order     ${ORDER.id} wants a ${ORDER.item}.`);
const start = { workflowId: `order-${ORDER.id}`, taskQueue: SHOP_QUEUE, args: [ORDER] };
const result = await shop.runUntil(temporal.workflow.execute("fulfilOrder", start));

const client = await connect({ address });
for (const { workflowId } of await client.list()) {
  for (const event of await client.conversationOf(workflowId).transcript())
    if (event.type === "call_finished") console.log(`call      ${event.tool}: ${JSON.stringify(event.result)}`);
}
console.log(`workflow  ${result}`);
await Promise.all([client.close(), model.close(), server.stop()]);
process.exit();

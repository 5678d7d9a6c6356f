// A worker process for the config module named on the command line. It ends with the process that started it.
import { pathToFileURL } from "node:url";
import { createWorker } from "outlast/worker";

process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
const { default: config } = await import(pathToFileURL(process.argv[2]).href);
const worker = await createWorker({ config, shutdownGrace: process.env.SHUTDOWN_GRACE });
const running = worker.run();
process.send("ready");
await running;
process.exit(0);

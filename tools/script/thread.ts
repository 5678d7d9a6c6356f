// The thread of one script. It says when it is ready, and then answers each list of settlements with the progress.
import { parentPort, workerData } from "node:worker_threads";
import { Interpreter } from "./interpreter.ts";
import type { ScriptStart, Settlement } from "./protocol.ts";

// QuickJS takes its time zone from this. Every worker must give a script the same one.
Date.prototype.getTimezoneOffset = () => 0;

const interpreter = await Interpreter.load(workerData as ScriptStart);
parentPort?.on("message", async (settlements: Settlement[]) => {
  parentPort?.postMessage(await interpreter.advance(settlements));
});
parentPort?.postMessage("ready");

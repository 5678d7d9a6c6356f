export { loadConfig } from "./load-config.ts";
export { createWorker, type Worker, type WorkerOptions } from "./worker.ts";

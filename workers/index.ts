export { KeyError } from "../core/base/errors.ts";
export { createDataConverter, type DataConverterOptions } from "../stores/data-converter.ts";
export { startTelemetry, type Telemetry } from "../telemetry/sdk.ts";
export type { TelemetryOptions } from "../telemetry/settings.ts";
export type { Concurrency } from "./concurrency.ts";
export { loadConfig } from "./load-config.ts";
export { createWorker, type Worker, type WorkerOptions } from "./worker.ts";

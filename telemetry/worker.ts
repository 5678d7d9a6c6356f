import type { ActivityInterceptorsFactory, InjectedSinks } from "@temporalio/worker";
import type { Sinks } from "@temporalio/workflow";
import { withSubAgents } from "../core/define/agent-tool.ts";
import type { Config } from "../core/define/config.ts";
import type { TelemetrySink } from "../core/wire/telemetry.ts";
import { instruments } from "./instruments.ts";
import { observeActivities } from "./interceptor.ts";
import { UNKNOWN } from "./labels.ts";
import { emitEvent } from "./workflow-events.ts";

export interface WorkerTelemetry {
  sinks: InjectedSinks<Sinks & { outlastTelemetry: Pick<TelemetrySink, keyof TelemetrySink> }>;
  interceptor: ActivityInterceptorsFactory;
  close(): void;
}

/** One worker's spans and metrics, through whichever OpenTelemetry SDK is registered. With none, it does nothing. */
export function observeWorker(config: Config, taskQueue: string): WorkerTelemetry {
  const agents = new Set(Object.keys(withSubAgents(config).agents));
  const workers = instruments()?.workers;
  workers?.add(1, { task_queue: taskQueue });
  return {
    sinks: {
      outlastTelemetry: {
        report: { fn: (run, event) => emitEvent(run, agents.has(event.agent) ? event : { ...event, agent: UNKNOWN }) },
      },
    },
    interceptor: observeActivities(agents),
    close: () => workers?.add(-1, { task_queue: taskQueue }),
  };
}

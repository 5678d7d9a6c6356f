import { type ActivityInterceptorsFactory, type InjectedSinks, Runtime } from "@temporalio/worker";
import type { Sinks } from "@temporalio/workflow";
import { withSubAgents } from "../../core/define/agent-tool.ts";
import type { Config } from "../../core/define/config.ts";
import type { TelemetrySink, WorkflowEvent } from "../../core/wire/telemetry.ts";
import { instruments } from "../instruments.ts";
import { UNKNOWN } from "../labels.ts";
import { isTracing, safely } from "../spans.ts";
import { countFact } from "./count-fact.ts";
import { HeldFacts } from "./held-facts.ts";
import { observeActivities } from "./interceptor.ts";
import { type Reader, readTaskEnds } from "./task-ends.ts";
import { traceFact } from "./trace-fact.ts";

export interface Observer {
  sinks: InjectedSinks<Sinks & { outlastTelemetry: Pick<TelemetrySink, keyof TelemetrySink> }>;
  interceptor: ActivityInterceptorsFactory;
  /** Call it once the worker exists, which is when its identity is known. */
  attach(reader: Reader & { taskQueue: string }): void;
  /** Emits what still waits. It needs the connection. */
  close(): Promise<void>;
}

/** One worker's spans and metrics, through whichever OpenTelemetry SDK is registered. With none, it does nothing. */
export function observeWorker(config: Config): Observer {
  const agents = new Set(Object.keys(withSubAgents(config).agents));
  let held: HeldFacts | undefined;
  let detach = (): void => {};
  const emit = (workflowId: string, reported: WorkflowEvent): void => {
    const fact = agents.has(reported.agent) ? reported : { ...reported, agent: UNKNOWN };
    const meters = instruments();
    if (meters) safely(() => countFact(meters, fact));
    safely(() => traceFact(workflowId, fact));
  };
  return {
    sinks: {
      outlastTelemetry: {
        report: {
          fn(info, fact) {
            if (isTracing() || instruments()) held?.add(info, info.historyLength, fact);
          },
        },
      },
    },
    interceptor: observeActivities(agents),
    attach(reader) {
      const warn = (message: string): void => Runtime.instance().logger.warn(message);
      held = new HeldFacts({ readEnds: (run, tasks) => readTaskEnds(reader, run, tasks), emit, warn });
      const [workers, labels] = [instruments()?.workers, { task_queue: reader.taskQueue }];
      workers?.add(1, labels);
      detach = () => workers?.add(-1, labels);
    },
    async close() {
      await held?.close();
      detach();
    },
  };
}

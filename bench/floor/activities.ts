import { activityInfo } from "@temporalio/activity";
import { askModel, type Call, lookUp, type Reply } from "../bare-steps.ts";
import { now } from "../clock.ts";

const runId = (): string => activityInfo().workflowExecution?.runId ?? "";

export function model(question: string): Promise<Reply> {
  return askModel(runId(), question);
}

export function lookup(call: Call): ReturnType<typeof lookUp> {
  return lookUp(runId(), call);
}

export async function announce(): Promise<void> {
  console.log(`Started at ${now()}`);
}

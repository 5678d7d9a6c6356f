import type { Duration } from "../base/time.ts";
import type { AnyTool, Schema, Tool, ToolContext, ToolOptions } from "./tool.ts";

/** The second argument of the activity or workflow that serves a tool. The first is the validated input. */
export type CallContext = Pick<ToolContext, "actor" | "idempotencyKey">;

export interface ActivityToolOptions<Input extends Schema, Result = unknown>
  extends Omit<ToolOptions<Input, Result>, "inline" | "taskQueue" | "heartbeatTimeout"> {
  /** The activity's type, as its worker has registered it. */
  activity: string;
  /** The task queue that your worker polls. */
  taskQueue: string;
  /** Set it only if the activity heartbeats. Default: none, so a dead worker is noticed at `timeout`. */
  heartbeatTimeout?: Duration;
}

export interface WorkflowToolOptions<Input extends Schema, Result = unknown>
  extends Omit<ToolOptions<Input, Result>, "inline" | "taskQueue" | "heartbeatTimeout" | "timeout"> {
  /** The workflow's type, as its worker has registered it. */
  workflow: string;
  /** The task queue that your worker polls. */
  taskQueue: string;
  /** The workflow is cancelled after this long, its retries included. Default `"365d"`. */
  timeout?: Duration;
}

/** A tool that is an activity on a Temporal worker of your own, in any language. */
export function activityTool<Input extends Schema, Result = unknown>(
  options: ActivityToolOptions<Input, Result>,
): Tool<Input, Result> & { activity: string } {
  return { ...options, activity: options.activity ?? "" };
}

/** A tool that is a child workflow on a Temporal worker of your own, in any language. */
export function workflowTool<Input extends Schema, Result = unknown>(
  options: WorkflowToolOptions<Input, Result>,
): Tool<Input, Result> & { workflow: string } {
  return { ...options, workflow: options.workflow ?? "" };
}

/** The activity or workflow that serves a foreign tool, which is one whose worker has no Outlast in it. */
export interface Foreign {
  type: "activity" | "workflow";
  name: string;
  taskQueue: string;
}

export function foreignOf(tool: AnyTool): Foreign | undefined {
  const { activity, workflow, taskQueue = "" } = tool as AnyTool & { activity?: string; workflow?: string };
  if (activity !== undefined) return { type: "activity", name: activity, taskQueue };
  return workflow === undefined ? undefined : { type: "workflow", name: workflow, taskQueue };
}

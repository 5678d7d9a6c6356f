import { DEFAULTS } from "../core/base/defaults.ts";
import { ConfigError } from "../core/base/errors.ts";
import { hashOf } from "../core/base/hash.ts";
import type { JsonObject } from "../core/base/json.ts";
import { resolveRetry } from "../core/base/retry.ts";
import { causeOf } from "../core/base/text.ts";
import { toMs } from "../core/base/time.ts";
import type { Agent } from "../core/define/agent.ts";
import { subAgentOf } from "../core/define/agent-tool.ts";
import { asksUser } from "../core/define/ask-user-tool.ts";
import { type ScriptOptions, scriptOptionsOf } from "../core/define/code-tool.ts";
import { type Foreign, foreignOf } from "../core/define/foreign-tool.ts";
import type { AnyTool, Schema } from "../core/define/tool.ts";
import { isWakeTool } from "../core/define/wake-tool.ts";
import type { ForeignSpec, Policy, ScriptSpec, ToolSpec } from "../core/journal/spec.ts";
import { fingerprintOf } from "../core/wire/effect.ts";
import type { UndoSpec } from "../core/wire/undo.ts";
import { checkSchema, steadySchemaOf } from "./schema/index.ts";

/** A tool that this worker can run, with its description as plain data. */
export interface ServedTool {
  tool: AnyTool;
  spec: ToolSpec;
}

/** A tool as plain data. `where` is its path in the config, for errors. */
export async function toolSpecOf(name: string, tool: AnyTool, agent: Agent, where: string): Promise<ToolSpec> {
  const schema = await shownSchemaOf(tool.input, `${where}.input`);
  if (schema.type !== undefined && schema.type !== "object") {
    throw new ConfigError(`${where}.input: a tool's arguments are an object. Wrap this schema in one.`);
  }
  if (tool.output) await named(`${where}.output`, checkSchema(tool.output));
  const foreign = foreignOf(tool);
  const script = scriptOptionsOf(tool);
  const { timeout, workflowTimeout } = DEFAULTS.tool;
  return {
    name,
    description: tool.description,
    schema,
    effect: tool.effect,
    policy: {
      fingerprint: hashOf(schema, tool.effect, tool.run ? [] : (foreign?.type ?? subAgentOf(tool) !== undefined)).slice(
        0,
        16,
      ),
      ...((tool.validation ?? agent.validation) === "strict" && { strict: true }),
      ...(tool.needsApproval && { approval: tool.needsApproval === true ? "always" : "sometimes" }),
      ...(tool.check && { checked: true }),
      ...(tool.rateLimit && { rateLimited: true }),
      ...(tool.key && { keyed: true }),
      ...(tool.repeatable && { repeatable: true }),
      ...(tool.taskQueue && !foreign && { queue: tool.taskQueue }),
    },
    timeoutMs: toMs(tool.timeout ?? (foreign?.type === "workflow" ? workflowTimeout : timeout)),
    heartbeatMs: toMs(tool.heartbeatTimeout ?? DEFAULTS.heartbeatTimeout),
    requestMs: toMs(tool.requestTimeout ?? agent.requestTimeout ?? DEFAULTS.requestTimeout),
    ...(tool.taskQueue && { queueMs: toMs(tool.queueTimeout ?? DEFAULTS.tool.queueTimeout) }),
    retry: resolveRetry(tool.retry, DEFAULTS.tool.retry),
    reconciles: tool.reconcile !== undefined,
    holds: tool.onUnknown === "hold",
    fallsBack: tool.fallback !== undefined,
    ...(tool.undo && { undo: undoSpecOf(tool) }),
    ...(isWakeTool(tool) && { wakes: true }),
    ...(tool.inline && { inline: true }),
    ...(mayProveQuick(tool) && { inlineIfQuick: true }),
    ...(tool.background && { runs: { in: "background", afterMs: toMs(tool.background.after) } }),
    ...(!tool.run && { runs: { in: "outside", ...(tool.browser && { request: "browser" }) } }),
    ...(asksUser(tool) && { runs: { in: "question" } }),
    ...(foreign && { runs: foreignSpecOf(tool, foreign) }),
    ...(script && { runs: scriptSpecOf(script) }),
  };
}

function scriptSpecOf({ tools, maxCalls, timeout }: ScriptOptions): ScriptSpec {
  const { script } = DEFAULTS;
  const limits = { maxCalls: maxCalls ?? script.maxCalls, timeMs: toMs(timeout ?? script.timeout) };
  return { in: "script", ...limits, ...(tools && { tools: [...tools] }) };
}

/** A foreign tool's undo runs on Outlast's workers, so that tool's queue and time limit say nothing of it. */
function undoSpecOf(tool: AnyTool): UndoSpec {
  const { timeout, heartbeatTimeout, taskQueue, queueTimeout }: Partial<AnyTool> = foreignOf(tool) ? {} : tool;
  return {
    timeoutMs: toMs(timeout ?? DEFAULTS.tool.timeout),
    heartbeatMs: toMs(heartbeatTimeout ?? DEFAULTS.heartbeatTimeout),
    retry: resolveRetry(tool.retry, DEFAULTS.tool.retry),
    ...(taskQueue && { queue: taskQueue, queueMs: toMs(queueTimeout ?? DEFAULTS.tool.queueTimeout) }),
  };
}

function foreignSpecOf({ heartbeatTimeout, background }: AnyTool, foreign: Foreign): ForeignSpec {
  return {
    in: "foreign",
    ...foreign,
    ...(heartbeatTimeout && { heartbeatMs: toMs(heartbeatTimeout) }),
    ...(background && { afterMs: toMs(background.after) }),
  };
}

/** An inline attempt that turns out slow is made again, which would cost a rate-limited tool a second call. */
function mayProveQuick({ effect, inline, run, taskQueue, background, rateLimit }: AnyTool): boolean {
  return effect === "read" && inline === undefined && run !== undefined && !taskQueue && !background && !rateLimit;
}

/** A schema as a model is shown it. */
export async function shownSchemaOf(schema: Schema, where: string): Promise<JsonObject> {
  const shown = checkSchema(schema).then(() => steadySchemaOf(schema));
  return named(where, shown);
}

/** Whether this worker may take a recorded call: its tool has the same schema and queue, and lacks none of its gates. */
export function canTake(own: Policy, recorded: Policy): boolean {
  const lacks = (["checked", "rateLimited", "keyed"] as const).some((gate) => recorded[gate] && !own[gate]);
  return own.fingerprint === fingerprintOf(recorded) && own.queue === recorded.queue && !lacks;
}

function named<T>(where: string, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw new ConfigError(`${where}: ${causeOf(error)}`);
  });
}

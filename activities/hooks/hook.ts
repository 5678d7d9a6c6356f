import { activityInfo } from "@temporalio/activity";
import { Deadline, timedOut } from "../../core/base/abort.ts";
import { ConfigError, ToolError } from "../../core/base/errors.ts";
import { jsonBytes } from "../../core/base/json.ts";
import { causeOf, formatBytes } from "../../core/base/text.ts";
import type { Agent, TurnContext } from "../../core/define/agent.ts";
import { CallFailedError, HOOK_LIMITS, type HookContext } from "../../core/define/hooks.ts";
import { type Entry, lastOf, openingMessage, textOf } from "../../core/journal/entries.ts";
import { failure } from "../../core/journal/outcome.ts";
import type { HandedBack } from "../../core/wire/activities.ts";
import type { HookCall, HookResult, HookTask, WantedCall } from "../../core/wire/hooks.ts";
import { noSuchAgent, type ServedAgent, type ToolQuery } from "../agent/agents.ts";
import { callerOf, turnKeyOf } from "../agent/resolve.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";
import { replayHook } from "./hook-replay.ts";

/** Runs a hook's function as far as it can go on the results that it has. It holds no worker while its calls run. */
export function runHook({ agents, contexts, stores }: Services, task: HookTask): Promise<HookResult | HandedBack> {
  return withHeartbeat(async ({ signal }) => {
    const served = agents.get(task.agent);
    if (!served) return noSuchAgent(agents, task.agent);
    if (!served.agent[task.hook]) return { handedBack: "No worker has this hook any more." };
    const entries = (await contexts.at(task.at)).filter(({ turn }) => turn === task.turn);
    try {
      const request = openingMessage(entries, task.turn);
      const [message, schedule] = [request?.text ?? "", structuredClone(request?.schedule)];
      const turn: TurnContext = { actor: task.actor, message, schedule, workflowId: currentRun().workflowId, signal };
      const ran = await runFunction(served.agent, task, { turn, entries });
      if ("returned" in ran)
        return { done: true, notes: task.hook === "beforeTurn" ? notesOf(ran.returned) : undefined };
      const query = { turnKey: turnKeyOf(task), turn: async () => turn, caller: callerOf(stores, task), signal };
      return { wants: await Promise.all(ran.wants.map((call) => withTool(served, call, query))) };
    } catch (error) {
      if (!signal.aborted) logDetail("warn", `${task.hook} failed`, causeOf(error), error);
      const nonRetryable = error instanceof ConfigError || error instanceof CallFailedError;
      throw expectedFailure({ message: causeOf(error, 1500), nonRetryable });
    }
  });
}

function runFunction(
  agent: Agent,
  task: HookTask,
  { turn, entries }: { turn: TurnContext; entries: Entry[] },
): ReturnType<typeof replayHook> {
  const { timeoutMs } = HOOK_LIMITS;
  const deadline = new Deadline(turn.signal).in(timeoutMs, () => timedOut(`It took over ${timeoutMs / 1000} s.`));
  const reply = task.error ? undefined : lastOf(entries, "reply");
  const answer = reply && { text: textOf(reply), output: structuredClone(reply.output) };
  const startedAt = new Date(task.startedAt).toISOString();
  return deadline
    .run((signal) =>
      replayHook(task.made, (call) => {
        const context: HookContext = { ...turn, signal, turn: task.turn, startedAt, call };
        if (task.hook === "beforeTurn") return agent.beforeTurn?.(context);
        return agent.afterTurn?.({ ...context, answer, error: task.error });
      }),
    )
    .finally(() => deadline.abort(new DOMException("This run of the hook is over.", "AbortError")));
}

/** A server that stays down fails the call and not the hook, which may catch that and go on. */
async function withTool(served: ServedAgent, call: HookCall, query: ToolQuery): Promise<WantedCall> {
  try {
    const spec = await served.specForHook(call.name, query);
    if (spec?.runs && spec.runs.in !== "background" && spec.runs.in !== "foreign") {
      const outcome = failure("refused", "Not run: a hook cannot wait for a sub-agent or an outside result.");
      return { ...call, outcome };
    }
    if (spec) return { ...call, tool: { ...spec, description: "", schema: {} } };
    const rule = 'With several MCP servers, write "<server>/<tool>" or list the tool in its server\'s `hide`.';
    const advice = Object.keys(served.agent.mcp ?? {}).length > 1 ? ` ${rule}` : "";
    return { ...call, outcome: failure("unknown_tool", `The agent has no such tool.${advice}`) };
  } catch (error) {
    const isFinal = error instanceof ToolError || error instanceof ConfigError;
    if (!isFinal && activityInfo().attempt < HOOK_LIMITS.attempts) throw error;
    return { ...call, outcome: failure("unavailable", `It could not be loaded: ${causeOf(error)}`) };
  }
}

function notesOf(returned: unknown): string | undefined {
  if (returned === undefined || returned === null) return undefined;
  if (typeof returned !== "string") throw new ConfigError("It must return text for the model, or nothing.");
  const [bytes, limit] = [jsonBytes(returned), HOOK_LIMITS.notesBytes];
  if (bytes <= limit) return returned.trim().toWellFormed();
  throw new ConfigError(`It returned ${formatBytes(bytes)}, and the limit is ${formatBytes(limit)}. Return less.`);
}

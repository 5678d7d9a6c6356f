import {
  ActivityCancellationType,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  ChildWorkflowCancellationType,
  executeChild,
  getExternalWorkflowHandle,
  isCancellation,
  ParentClosePolicy,
  scheduleActivity,
  startChild,
  uuid4,
  workflowInfo,
} from "@temporalio/workflow";
import { workflowIdOf } from "../../core/base/names.ts";
import type { Config } from "../../core/define/config.ts";
import type { Actor } from "../../core/define/tool.ts";
import type { Answer, AnswerOf } from "../../core/views/answer.ts";
import type { Activities, JoinTask } from "../../core/wire/activities.ts";
import type * as wire from "../../core/wire/conversation.ts";
import { AgentFailure, type AgentFailureReason } from "./failure.ts";
import { problemWith } from "./input.ts";

// These are in users' histories, so the wire must go on taking them.
const WORKFLOW_TYPE: typeof wire.WORKFLOW_TYPE = "outlastConversation";
const MESSAGE_ID: typeof wire.RUN_MESSAGE_ID = "run";
const JOIN: keyof Activities = "outlast.join";
const JOIN_WORKFLOW_TYPE = "outlastJoin";
const VERSION = 1;
/** `WorkflowIdReusePolicy.REJECT_DUPLICATE`, which early versions of `@temporalio/workflow` do not export. */
const REJECT_DUPLICATE = 3 as never;

export interface RunAgentOptions {
  /** The user that the agent acts for. Default `{ id: "anonymous" }`. */
  actor?: Actor | undefined;
  /** The conversation's id. Running an id again joins the same run. Default: one made from this workflow's run. */
  id?: string | undefined;
  /** The task queue of Outlast's workers. Default `"outlast"`. */
  taskQueue?: string | undefined;
}

/** `runAgent` for one config, with each agent's answer typed: `const run = runAgent as RunAgent<typeof config>`. */
export type RunAgent<C extends Pick<Config, "agents">> = <Name extends keyof C["agents"] & string>(
  agent: Name,
  text: string,
  options?: RunAgentOptions,
) => Promise<AnswerOf<C["agents"][Name], C["agents"]>>;

// biome-ignore lint/plugin: Each run of the user's workflow numbers its own calls.
let calls = 0;

/**
 * Runs one turn of an agent as a child workflow, and returns its answer. With no answer it throws an AgentFailure.
 * Cancelling its scope, or closing this workflow, cancels the turn and its open requests.
 */
export async function runAgent<
  C extends Pick<Config, "agents"> = Config,
  Name extends keyof C["agents"] & string = keyof C["agents"] & string,
>(agent: Name, text: string, options: RunAgentOptions = {}): Promise<AnswerOf<C["agents"][Name], C["agents"]>> {
  const problem = problemWith(agent, text, options);
  if (problem) throw new AgentFailure("invalid_input", `runAgent: ${problem}.`);
  const { actor = { id: "anonymous" }, id, taskQueue = "outlast" } = options;
  const message: wire.Message = { id: MESSAGE_ID, text: wellFormed(text), actor, whenBusy: "queue" };
  for (;;) {
    const workflowId = workflowIdOf(agent, id ?? nextId());
    try {
      return answerIn(await startOrJoin(agent, { workflowId, message }, taskQueue)) as AnswerOf<
        C["agents"][Name],
        C["agents"]
      >;
    } catch (error) {
      const failure = failureOf(error);
      // After a reset, another call may have had this number.
      if (id !== undefined || !(failure instanceof AgentFailure) || failure.reason !== "conflict") throw failure;
    }
  }
}

/** A reset keeps both of these run ids, so a call that is made again finds its run. Any other new run changes one. */
function nextId(): string {
  const { firstExecutionRunId, continuedFromExecutionRunId } = workflowInfo();
  calls += 1;
  return `${continuedFromExecutionRunId ? `after-${continuedFromExecutionRunId}` : firstExecutionRunId}-${calls}`;
}

async function startOrJoin(agent: string, run: JoinTask, taskQueue: string): Promise<wire.WorkflowResult> {
  const { workflowId, message } = run;
  try {
    return await executeChild(WORKFLOW_TYPE, {
      workflowId,
      taskQueue,
      args: [{ version: VERSION, agent, single: true, message } satisfies wire.Start],
      workflowIdReusePolicy: REJECT_DUPLICATE,
      parentClosePolicy: ParentClosePolicy.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
      cancellationType: ChildWorkflowCancellationType.WAIT_CANCELLATION_COMPLETED,
    });
  } catch (error) {
    if ((error as Error).name !== "WorkflowExecutionAlreadyStartedError") throw error;
  }
  return join(run, taskQueue);
}

/** Waits for a run that is not this workflow's child. A child stands in for it, and cancels it if this one closes. */
async function join(run: JoinTask, taskQueue: string): Promise<wire.WorkflowResult> {
  const { workflowId } = run;
  const standIn = await CancellationScope.nonCancellable(() =>
    startChild(JOIN_WORKFLOW_TYPE, {
      workflowId: `outlast:join/${uuid4()}`,
      taskQueue,
      args: [{ workflowId }],
      parentClosePolicy: ParentClosePolicy.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
    }),
  );
  try {
    return await scheduleActivity(JOIN, [run], {
      taskQueue,
      startToCloseTimeout: "2m",
      heartbeatTimeout: "10s",
      retry: { initialInterval: "200ms", backoffCoefficient: 1.2, maximumInterval: "1m" },
      cancellationType: ActivityCancellationType.TRY_CANCEL,
    });
  } catch (error) {
    if (isCancellation(error))
      await CancellationScope.nonCancellable(() => getExternalWorkflowHandle(workflowId).cancel()).catch(() => {});
    throw error;
  } finally {
    await CancellationScope.nonCancellable(() => standIn.signal("end")).catch(() => {});
  }
}

function answerIn({ last }: wire.WorkflowResult): Answer {
  const { answer, error } = last?.state === "ended" ? last : { answer: undefined, error: undefined };
  if (error) throw new AgentFailure(error.reason, error.message, { partial: answer });
  if (answer) return answer;
  throw new AgentFailure("conflict", "That id is of a run that a client began, and only a client can read its answer.");
}

/** The caller's own cancellation stays one. Any other end of the run is a failure with a reason. */
function failureOf(error: unknown): unknown {
  if (error instanceof AgentFailure) return error;
  if (isCancellation(error) && CancellationScope.current().consideredCancelled) return error;
  const cause = (error as Error).cause as Error | undefined;
  if (cause instanceof ApplicationFailure) {
    const last = (cause.details?.[0] as wire.WorkflowResult | undefined)?.last;
    const partial = last?.state === "ended" ? last.answer : undefined;
    return new AgentFailure((cause.type || "invalid_input") as AgentFailureReason, cause.message, { partial, cause });
  }
  const reason = cause instanceof CancelledFailure ? "cancelled" : "terminated";
  return cause
    ? new AgentFailure(reason, `The agent's workflow was ${reason} before the turn ended.`, { cause })
    : error;
}

/** As `toWellFormed`, which the caller's Node.js may lack. */
function wellFormed(text: string): string {
  return text.replace(/\p{Cs}/gu, "\ufffd");
}

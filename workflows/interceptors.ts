import {
  patched,
  type WorkflowInboundCallsInterceptor,
  type WorkflowInterceptors,
  type WorkflowInternalsInterceptor,
  workflowInfo,
} from "@temporalio/workflow";
import { ENCRYPTS } from "../core/base/errors.ts";
import { isDeeperThan } from "../core/base/json.ts";
import { INPUT } from "../core/base/sizes.ts";
import { CALL_WORKFLOW_TYPE } from "../core/wire/children.ts";
import { type Message, WORKFLOW_TYPE } from "../core/wire/conversation.ts";
import { hidingFailures } from "../core/wire/failure-hiding.ts";
import { refusal } from "./errors.ts";
import { replaceUnreadablePayloads } from "./foreign/payloads.ts";
import { lateResults } from "./late-results.ts";
import { perRun } from "./per-run.ts";
import { applyPriority } from "./priority.ts";
import { fillQuietTasks } from "./quiet-tasks.ts";
import { detectReset } from "./reset.ts";

/** Workflows signal to each other what was once an input, inside a few more levels. */
const RELAYED_DEPTH = 5 * INPUT.depth;

const run = perRun(() => ({ encrypts: false }));

export const failureConverter = hidingFailures(() => run().encrypts);

export function interceptors(): WorkflowInterceptors {
  const updatesFirst = answerUpdatesFirst();
  const { workflowType } = workflowInfo();
  const forCalls = workflowType === CALL_WORKFLOW_TYPE ? [replaceUnreadablePayloads] : [];
  const forConversations = workflowType === WORKFLOW_TYPE ? [fillQuietTasks()] : [];
  return {
    internals: [
      detectEncryption,
      detectReset(),
      lateResults,
      ...forCalls,
      ...forConversations,
      orderFirstTask,
      updatesFirst,
    ],
    inbound: [limitInputDepth, updatesFirst],
    outbound: [applyPriority, lateResults],
  };
}

/** One bundle serves every worker, so a run learns from its input whether this worker encrypts. */
const detectEncryption: WorkflowInternalsInterceptor = {
  activate(input, next) {
    run().encrypts ||= (input.activation.jobs ?? []).some(({ initializeWorkflow }) =>
      Boolean(initializeWorkflow?.arguments?.[0]?.metadata?.[ENCRYPTS]),
    );
    next(input);
  },
};

/**
 * The SDK holds back the signals and updates of a run's first task, and hands them over name by name as each handler is
 * set. After a backlog or a reset, that would put messages, cancels and the end out of order. So if that task has a
 * message that came by signal, the workflow starts first, and then gets all the rest in the order of its history.
 */
const orderFirstTask: WorkflowInternalsInterceptor = {
  activate(input, next) {
    const [first, ...rest] = input.activation.jobs ?? [];
    const mustSplit =
      first?.initializeWorkflow && rest.some(({ signalWorkflow }) => signalWorkflow?.signalName === "send");
    if (!mustSplit) return next(input);
    for (const jobs of [[first], rest]) next({ ...input, activation: { ...input.activation, jobs } });
  },
};

/**
 * A slow send reaches one task as both an update and a signal. Whether the update's answer comes before the commands
 * that the message causes depends on how the SDK hands those two over, and a replay can differ in that from the first
 * time. So beside such a signal, the answers always go first.
 */
function answerUpdatesFirst(): WorkflowInboundCallsInterceptor & WorkflowInternalsInterceptor {
  let hadSend = false;
  return {
    handleSignal(input, next) {
      hadSend ||= input.signalName === "send" && patched("answer-updates-first");
      return next(input);
    },
    concludeActivation({ commands }, next) {
      const answers = hadSend ? commands.filter(({ updateResponse }) => updateResponse) : [];
      hadSend = false;
      return next({ commands: [...answers, ...commands.filter((command) => !answers.includes(command))] });
    },
  };
}

/** A handler that ran out of stack would fail its workflow task for ever. Temporal has limited the size already. */
const limitInputDepth: WorkflowInboundCallsInterceptor = {
  validateUpdate(input, next) {
    if (isDeeperThan(INPUT.depth, input.args[0])) throw tooDeep();
    next(input);
  },
  // A throw here would fail the workflow task, and not only the query.
  handleQuery: (input, next) => (isDeeperThan(INPUT.depth, input.args[0]) ? Promise.reject(tooDeep()) : next(input)),
  handleSignal(input, next) {
    const isMessage = input.signalName === "send";
    const isTooDeep = isDeeperThan(isMessage ? INPUT.depth : RELAYED_DEPTH, input.args[0]);
    if (!isTooDeep || !patched("input-depth")) return next(input);
    return isMessage ? next({ ...input, args: [envelopeOf(input.args[0] as Message)] }) : Promise.resolve();
  },
};

function tooDeep(): Error {
  return refusal("invalid_input", `The argument is nested more than ${INPUT.depth} levels deep.`);
}

/** A message with no text is refused as malformed, and its sender can ask about that by these ids. */
function envelopeOf({ id, actor }: Partial<Message>): object {
  const named = Object.entries(actor ?? {}).filter(([, value]) => typeof value === "string");
  return { id: typeof id === "string" ? id : undefined, actor: Object.fromEntries(named) };
}

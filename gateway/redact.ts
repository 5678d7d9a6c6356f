import type { Conversation, ConversationEvent } from "../client/index.ts";
import { isOwner } from "../core/base/actor.ts";
import type { CallError } from "../core/journal/outcome.ts";
import { type OwnedRequest, ownedByCaller, verdictsFor } from "./auth/policy.ts";
import type { RouteContext } from "./route.ts";
import { eventSchema, type GatewayEvent, type GatewayRequest, requestSchema } from "./schemas.ts";

type Failure = { reason: string; message: string };

const LISTED_TYPES = new Set<string>(eventSchema.options.map(({ shape }) => shape.type.value));
const ATTEMPT_FAILED = "The attempt failed.";

const CALL_ERRORS: Partial<Record<CallError["kind"], string>> = {
  unknown_tool: "There is no such tool.",
  invalid_arguments: "The arguments were not valid.",
  refused: "The call was not allowed.",
  rate_limited: "The tool was called too often.",
  already_done: "The call had already been made.",
  not_approved: "The call was not approved.",
  timeout: "The call took too long.",
  cancelled: "The call was cancelled.",
  unknown_outcome: "The call started, but whether it took effect is unknown.",
};

const TURN_ERRORS: Record<string, string> = {
  cancelled: "The turn was cancelled.",
  budget: "The budget is used up.",
  step_limit: "The agent took too many steps.",
  context_overflow: "The message is too long for the model.",
  model_failed: "The model did not answer.",
  replace_failed: "The earlier message could not be replaced.",
};

/** An event of the caller's own conversation without what they may not see, or undefined if they may see none of it. */
export async function redactEvent(
  context: RouteContext,
  chat: Conversation,
  event: ConversationEvent,
): Promise<GatewayEvent | undefined> {
  if (event.type === "request_opened") {
    return eventSchema.parse({
      ...event,
      request: await redactRequest(context, ownedByCaller(context, chat, event.request)),
    });
  }
  if (!LISTED_TYPES.has(event.type)) return undefined;
  const listed = eventSchema.parse(event);
  if (listed.type === "turn_ended") return { ...listed, error: listed.error && redactTurnError(context, listed.error) };
  return context.caller.seesInternals ? listed : withoutInternals(listed);
}

export async function redactRequest(context: RouteContext, owned: OwnedRequest): Promise<GatewayRequest> {
  const [{ request }, verdicts] = [owned, await verdictsFor(context, owned)];
  // The reason for an unknown outcome is an error's text, which only whoever must settle it needs.
  const maySee = request.kind === "approval" || verdicts.length > 0 || context.caller.seesInternals;
  const url = isOwner(owned.owner, context.caller.actor) ? request.url : undefined;
  return requestSchema.parse({
    ...request,
    ...(!maySee && { reason: undefined, idempotencyKey: undefined }),
    url,
    verdicts,
  });
}

/** A `blocked` turn keeps its message, since a guardrail writes that for the user. */
export function redactTurnError({ caller }: RouteContext, { reason, message }: Failure): Failure {
  const maySee = caller.seesInternals || reason === "blocked";
  return { reason, message: maySee ? message : (TURN_ERRORS[reason] ?? "The agent could not answer.") };
}

function withoutInternals(event: GatewayEvent): GatewayEvent | undefined {
  switch (event.type) {
    case "hook_called":
    case "reasoning_delta":
      return undefined;
    case "model_replied":
      return { ...event, model: undefined, reasoning: "" };
    case "model_retrying":
      return { ...event, model: undefined, nextModel: undefined, error: ATTEMPT_FAILED };
    case "compacted":
      return { ...event, summary: undefined };
    case "warning":
      return { ...event, message: "Something failed that the turn can do without." };
    case "call_retrying":
      return { ...event, error: ATTEMPT_FAILED };
    case "call_finished": {
      const { error, failures } = event;
      return {
        ...event,
        error: error && { ...error, message: CALL_ERRORS[error.kind as CallError["kind"]] ?? "The call failed." },
        failures: failures?.map(({ attempt }) => ({ attempt, error: ATTEMPT_FAILED })),
      };
    }
    default:
      return event;
  }
}

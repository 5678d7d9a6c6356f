// The SDK reads and writes both versions of A2A's JSON-RPC. This file puts the gateway's streams and refusals around it.
import { AgentCard } from "@a2a-js/sdk";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import {
  A2A_ERROR_CODE,
  A2AError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotFoundError,
  UnsupportedOperationError,
  VersionNotSupportedError,
} from "@a2a-js/sdk/errors";
import { type A2ARequestHandler, JsonRpcTransportHandler, ServerCallContext } from "@a2a-js/sdk/server";
import { Deadline } from "../../core/base/abort.ts";
import type { JsonObject } from "../../core/base/json.ts";
import { errorFrame, rpcRefusal } from "../json-rpc.ts";
import { Refusal } from "../refusal.ts";
import { refusalFor } from "../route.ts";
import { eventStream, frame } from "../sse.ts";
import type { AgentContext } from "../tasks/tasks.ts";
import { cardOf } from "./card.ts";
import { listTasks } from "./list.ts";
import { cancelTask, getTask, sendMessage, streamMessage, subscribe } from "./methods.ts";

export async function serveA2a(context: AgentContext, message: JsonObject): Promise<Response> {
  const { id = null, method } = message;
  if (typeof method !== "string")
    return rpcRefusal(id, new Refusal("invalid_input", "A request needs a method."), A2A_ERROR_CODE.INVALID_REQUEST);
  const version = context.request.headers.get("a2a-version") || (method.includes("/") ? "0.3" : "1.0");
  const isOld = /^0\.3\b/.test(version);
  const reader = new Deadline();
  let failure: { error: unknown } | undefined;
  const fail = (error: unknown): Response => {
    const own = error instanceof A2AError ? error : protocolErrorOf(context, error);
    if (own instanceof Refusal) return rpcRefusal(id, own);
    const map = isOld
      ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError
      : JsonRpcTransportHandler.mapToJSONRPCError;
    return Response.json({ jsonrpc: "2.0", id, error: map(own) });
  };
  if (!isOld && !/^1\.0\b/.test(version))
    return fail(new VersionNotSupportedError("This agent speaks A2A 1.0 and 0.3."));

  // The SDK would send any error's text to the caller, so each is kept here and answered by `fail`.
  const handler = handlerOf(context, reader.signal, (error) => {
    failure = { error };
    throw error;
  });
  const transport = isOld ? new LegacyJsonRpcTransportHandler(handler) : new JsonRpcTransportHandler(handler);
  const reply = await transport.handle(message, new ServerCallContext({ requestedVersion: version }));
  if (failure) return fail(failure.error);
  if (!(Symbol.asyncIterator in reply)) return Response.json(reply);
  try {
    // What goes wrong before the first event is an ordinary error, and not a stream that holds one.
    const first = await reply.next();
    return eventStream(context, {
      lastFrame: (problem) => errorFrame(id, problem),
      async *frames(signal) {
        signal.addEventListener("abort", () => reader.abort(signal.reason), { once: true });
        yield frame(first.value);
        for await (const event of reply) yield frame(event);
      },
    });
  } catch (error) {
    return fail(error);
  }
}

function handlerOf(context: AgentContext, signal: AbortSignal, keep: (error: unknown) => never): A2ARequestHandler {
  const card = async (): Promise<AgentCard> => AgentCard.fromJSON(cardOf(context, true));
  const noPush = (): Promise<never> => Promise.reject(new PushNotificationNotSupportedError());
  return {
    getAgentCard: card,
    getAuthenticatedExtendedAgentCard: card,
    sendMessage: (params) => sendMessage(context, params).catch(keep),
    sendMessageStream: (params) => streamMessage(context, params, signal),
    resubscribe: ({ id }) => subscribe(context, id, signal),
    getTask: (params) => getTask(context, params).catch(keep),
    cancelTask: ({ id }) => cancelTask(context, id).catch(keep),
    listTasks: (params) => listTasks(context, params).catch(keep),
    createTaskPushNotificationConfig: noPush,
    getTaskPushNotificationConfig: noPush,
    listTaskPushNotificationConfigs: noPush,
    deleteTaskPushNotificationConfig: noPush,
  };
}

/** A2A's error for a failure, or the gateway's refusal where A2A has none. */
function protocolErrorOf(context: AgentContext, error: unknown): A2AError | Refusal {
  const refusal = refusalFor(context, error);
  switch (refusal.problem.code) {
    case "not_found":
      return new TaskNotFoundError("There is no such task.");
    case "invalid_input":
    case "conflict":
      return new RequestMalformedError(refusal.message);
    case "ended":
      return new UnsupportedOperationError(refusal.message);
    default:
      return refusal;
  }
}

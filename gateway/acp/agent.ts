// The agent's side of the Agent Client Protocol, on any transport. A session is a conversation.
import { setMaxListeners } from "node:events";
import {
  type AgentCapabilities,
  type AgentConnection,
  agent as agentApp,
  type ClientCapabilities,
  type McpServer,
  PROTOCOL_VERSION,
  RequestError,
  type Stream,
} from "@agentclientprotocol/sdk";
import { TurnError } from "../../client/index.ts";
import { ownConversations } from "../http/account.ts";
import { MAX_LISTED } from "../lists.ts";
import { redactTurnError } from "../redact.ts";
import { type RouteContext, refusalFor } from "../route.ts";
import { rpcErrorOf } from "./errors.ts";
import { keepingMessageIds, messageOf } from "./prompt.ts";
import { Sessions } from "./sessions.ts";

export { ndJsonStream } from "@agentclientprotocol/sdk";

/** `session/close` is left out, since the protocol makes it cancel a turn that should outlive its window. */
const CAPABILITIES: AgentCapabilities = {
  loadSession: true,
  promptCapabilities: { image: true, embeddedContext: true },
  sessionCapabilities: { list: {}, resume: {} },
};

/** Serves one client until its stream ends, which cancels no turn. */
export function serveAcp(context: RouteContext, { agent, stream }: { agent: string; stream: Stream }): AgentConnection {
  const capabilities: ClientCapabilities = {};

  const connection = agentApp({ name: agent })
    .onRequest("initialize", ({ params }) => {
      Object.assign(capabilities, params.clientCapabilities);
      return { protocolVersion: PROTOCOL_VERSION, agentCapabilities: CAPABILITIES, authMethods: [] };
    })
    .onRequest("session/new", ({ params }) => ({ sessionId: sessions.create(), ...ignoring(params) }))
    .onRequest("session/load", ({ params, signal }) =>
      redacted(context, signal, async () => {
        await sessions.get(params.sessionId).load();
        return ignoring(params);
      }),
    )
    .onRequest("session/resume", ({ params, signal }) =>
      redacted(context, signal, async () => {
        await sessions.get(params.sessionId).resume();
        return ignoring(params);
      }),
    )
    .onRequest("session/list", ({ params, signal }) =>
      redacted(context, signal, async () => {
        const found = await ownConversations(context, { agent, limit: MAX_LISTED });
        // A conversation has no folder, so it belongs to whichever the client asks about.
        const cwd = params.cwd ?? "/";
        return { sessions: found.map(({ id, title, at }) => ({ sessionId: id, cwd, title, updatedAt: at })) };
      }),
    )
    .onRequest("session/prompt", ({ params, signal }) =>
      redacted(context, signal, () => sessions.get(params.sessionId).prompt(messageOf(params), signal)),
    )
    .onNotification("session/cancel", ({ params }) => sessions.get(params.sessionId).cancel())
    .connect({ writable: stream.writable, readable: stream.readable.pipeThrough(keepingMessageIds()) });
  const { client, signal: closed } = connection;
  setMaxListeners(0, closed);
  const sessions: Sessions = new Sessions({ context, agent, client, capabilities, closed });
  return connection;
}

/** The SDK would send the text of any error, which may name addresses and queues. */
async function redacted<T>(context: RouteContext, signal: AbortSignal, handle: () => Promise<T>): Promise<T> {
  try {
    return await handle();
  } catch (error) {
    if (signal.aborted) throw RequestError.requestCancelled();
    const failure = error instanceof TurnError && redactTurnError(context, error);
    const problem = failure ? { code: failure.reason, message: failure.message } : refusalFor(context, error).problem;
    const { code, message, data } = rpcErrorOf(problem);
    throw new RequestError(code, message, data);
  }
}

/**
 * An agent's tools are its config's, so no command or URL that a client names is ever used. Editors send their own
 * servers to every agent, and so that is no error.
 */
function ignoring({ mcpServers = [] }: { mcpServers?: McpServer[] }): { _meta?: Record<string, unknown> } {
  return mcpServers.length > 0 ? { _meta: { ignoredMcpServers: mcpServers.map(({ name }) => name) } } : {};
}

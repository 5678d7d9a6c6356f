import type { AgentContext, ClientCapabilities, SessionUpdate } from "@agentclientprotocol/sdk";
import type { RouteContext } from "../route.ts";

/** A connected client, and the agent that it talks to. */
export interface Peer {
  context: RouteContext;
  agent: string;
  client: AgentContext;
  capabilities: ClientCapabilities;
  /** Aborts when the connection has ended. */
  closed: AbortSignal;
}

export interface SessionPeer extends Peer {
  sessionId: string;
}

/** Queues the updates at once, so no reply comes between them, and resolves when the client has taken them. */
export async function show(
  { client, capabilities, sessionId }: SessionPeer,
  updates: readonly SessionUpdate[],
): Promise<void> {
  const understood = updates.filter((each) => each.sessionUpdate !== "notice" || capabilities.session?.notices);
  await Promise.all(understood.map((update) => client.notify("session/update", { sessionId, update })));
}

import { EventEmitter, once } from "node:events";
import {
  type ClientCapabilities,
  type ContentBlock,
  client,
  type SessionUpdate,
  type Stream,
} from "@agentclientprotocol/sdk";
import { createWebSocketStream } from "@agentclientprotocol/sdk/experimental/ws-client";
import { WebSocket } from "ws";
import type { Defer } from "../support/harness.ts";

export type Editor = Awaited<ReturnType<typeof editorOn>>;

/** A question of the agent's, which stays open until the test answers it. */
interface Asked {
  params: any;
  /** Aborts when the agent takes it back. */
  signal: AbortSignal;
  answer(reply: unknown): void;
  choose(optionId: string): void;
}

export const PLACE = { cwd: "/project", mcpServers: [] };

export const socketUrl = (url: string, agent = "agent"): string => `${url.replace("http", "ws")}/agents/${agent}/acp`;

/** The official client, on a WebSocket. */
export function editorAt(
  defer: Defer,
  url: string,
  { capabilities, ...options }: { capabilities?: ClientCapabilities; protocols?: string[]; agent?: string } = {},
) {
  const stream = createWebSocketStream(socketUrl(url, options.agent), { WebSocket, ...options });
  return editorOn(defer, stream, capabilities);
}

export async function editorOn(defer: Defer, stream: Stream, clientCapabilities: ClientCapabilities = {}) {
  const updates: (SessionUpdate & Record<string, any>)[] = [];
  const questions: Asked[] = [];
  const changes = new EventEmitter();
  const hold = ({ params, signal }: { params: unknown; signal: AbortSignal }) =>
    new Promise<any>((answer) => {
      const choose = (optionId: string) => answer({ outcome: { outcome: "selected", optionId } });
      questions.push({ params, signal, answer, choose });
      changes.emit("change");
    });
  const connection = client({ name: "test" })
    .onNotification("session/update", ({ params }) => {
      updates.push(params.update);
      changes.emit("change");
    })
    .onRequest("session/request_permission", hold)
    .onRequest("elicitation/create", hold)
    .connect(stream);
  defer(() => connection.close());
  const { agent } = connection;
  await agent.request("initialize", { protocolVersion: 1, clientCapabilities });

  async function until<T>(found: () => T): Promise<NonNullable<T>> {
    for (;;) {
      const value = found();
      if (value) return value;
      await once(changes, "change", { signal: connection.signal });
    }
  }
  /** Each message as a line, and each call with its last status. */
  function lines(): string[] {
    const shown = new Map<string, string>();
    const titles = new Map<string, string>();
    for (const { sessionUpdate: kind, messageId, content, toolCallId, title, status } of updates) {
      if (title && toolCallId) titles.set(toolCallId, title);
      if (status) shown.set(toolCallId, `${titles.get(toolCallId)}: ${status}`);
      if (!kind.endsWith("_chunk")) continue;
      const who = { user_message_chunk: "user", agent_message_chunk: "agent" }[kind as string] ?? "thought";
      shown.set(messageId, (shown.get(messageId) ?? `${who}: `) + (content.text ?? `<${content.type}>`));
    }
    return [...shown.values()].map((line) => line.replace(/\s+/g, " ").trim());
  }
  return {
    agent,
    connection,
    updates,
    questions,
    lines,
    until,
    sees: (line: string) => until(() => lines().includes(line)),
    nextQuestion: () => until(() => questions.shift()),
    newSession: async () => (await agent.request("session/new", PLACE)).sessionId,
    load: (sessionId: string) => agent.request("session/load", { ...PLACE, sessionId }),
    cancel: (sessionId: string) => agent.notify("session/cancel", { sessionId }),
    prompt: (sessionId: string, said: string | ContentBlock[], messageId?: string) =>
      agent.request("session/prompt", {
        sessionId,
        prompt: typeof said === "string" ? [{ type: "text", text: said }] : said,
        _meta: { messageId },
      }),
  };
}

/** A bare socket, or the status with which it was refused. It rejects if the connection fails before either. */
export function bareSocket(defer: Defer, url: string, headers = {}): Promise<WebSocket | number> {
  const socket = new WebSocket(url, { headers });
  defer(() => socket.terminate());
  return new Promise((resolve, reject) => {
    socket.on("error", reject).on("open", () => resolve(socket));
    socket.on("unexpected-response", (_, response) => resolve(response.statusCode!));
  });
}

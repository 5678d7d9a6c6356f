import { createRequire } from "node:module";
import { Client, type ElicitRequest, type ElicitResult, type Progress, type Tool } from "@modelcontextprotocol/client";
import { z } from "zod";
import { untilAborted } from "../../../core/base/abort.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../core/base/json.ts";
import { clip } from "../../../core/base/text.ts";
import type { McpOptions, McpServer } from "../../../core/define/mcp.ts";
import type { ToolContext } from "../../../core/define/tool.ts";
import { activeTraceparent } from "../../../core/wire/telemetry.ts";
import { failureOf } from "../diagnose.ts";
import { isFinal, McpFailure, mayHaveRunAfter } from "../failure.ts";
import { HttpTransport, TOKEN_CARRIER } from "./http.ts";
import { resultAsSent } from "./messages.ts";
import { secretsOf, withoutSecrets } from "./secrets.ts";
import { StdioTransport } from "./stdio.ts";

const { version } = createRequire(import.meta.url)("outlast/package.json") as { version: string };
/** The longest that a timer can wait. Our own signal ends a request, in place of the SDK's 60 s. */
const NEVER_MS = 2 ** 31 - 1;
const REMEMBERED_TOKENS = 16;
const withMeta = z.object({ _meta: z.unknown().optional() });

export interface RequestOptions {
  token: string | undefined;
  signal: AbortSignal;
}

export interface Listeners {
  onToolsChanged(): void;
  onExit(stderrTail: string): void;
}

/** Tries the `initialize` handshake first, which nearly all servers take, and then that of protocol version 2026-07-28. */
export async function connect(server: McpServer, sender: RequestOptions, listeners: Listeners): Promise<Connection> {
  try {
    return await new Connection(server, sender.token, listeners).open("legacy", sender);
  } catch (error) {
    if (!(error instanceof McpFailure) || !["refused", "rejected", "failed"].includes(error.kind)) throw error;
    return new Connection(server, sender.token, listeners).open("auto", sender).catch(() => Promise.reject(error));
  }
}

/** One client of the SDK. Every failure is an McpFailure or the signal's reason, and no secret comes back through it. */
export class Connection {
  /** False once it must take no more requests. The pool closes it when its last user has left. */
  usable = true;
  readonly #client: Client;
  readonly #transport: HttpTransport | StdioTransport;
  readonly #fixedSecrets: (string | undefined)[];
  /** A session outlives a token, and a server may quote one that an earlier request brought. */
  #recentTokens: (string | undefined)[] = [];

  constructor(server: McpServer, token: string | undefined, { onToolsChanged, onExit }: Listeners) {
    this.#fixedSecrets = [...secretsOf(server), token];
    this.#transport = "url" in server ? new HttpTransport(server, token) : new StdioTransport(server, onExit);
    // Sampling is not declared, so the SDK answers a request for it with an error.
    this.#client = new Client({ name: "outlast", version }, { capabilities: { elicitation: { form: {} } } });
    this.#client.setRequestHandler("elicitation/create", ({ params }) => answerElicitation(params, server.elicitation));
    this.#client.setNotificationHandler("notifications/tools/list_changed", onToolsChanged);
    this.#client.onclose = () => {
      this.usable = false;
    };
  }

  async open(mode: "legacy" | "auto", sender: RequestOptions): Promise<this> {
    try {
      this.#client.setVersionNegotiation({ mode });
      await this.#send(sender, (options) =>
        untilAborted(sender.signal, this.#client.connect(this.#transport, options)),
      );
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async listPage(cursor: Json | undefined, sender: RequestOptions): Promise<JsonObject> {
    const _meta = traceMeta();
    const request = {
      method: "tools/list",
      params: { ...(cursor !== undefined && { cursor }), ...(_meta && { _meta }) },
    };
    const page = this.#send(sender, (options) => this.#client.request(request, withMeta, options)).then(objectIn);
    if (this.#client.getServerCapabilities()?.tools) return page;
    // A server may have tools that it forgot to declare.
    return page.catch((error: unknown) => (isFinal(error) ? {} : Promise.reject(error)));
  }

  call(
    { name, inputSchema }: { name: string; inputSchema: JsonObject },
    input: JsonObject,
    context: RequestOptions & Pick<ToolContext, "progress" | "idempotencyKey">,
  ): Promise<JsonObject> {
    const params = {
      name,
      arguments: input,
      _meta: { "outlast/idempotencyKey": context.idempotencyKey, ...traceMeta() },
    };
    // Given the output schema, the SDK would throw away the result of a tool that has run.
    const toolDefinition = { name, inputSchema } as Tool;
    let hasBegun = false;
    const onprogress = ({ message, progress, total }: Progress): void => {
      hasBegun = true;
      const text = message || (total ? `${progress} of ${total}` : String(progress));
      context.progress(withoutSecrets(text, this.#secrets(context)));
    };
    return this.#send({ ...context, tool: name }, (options) =>
      this.#client.callTool(params, { ...options, toolDefinition, onprogress }),
    ).then(objectIn, (error: unknown) => {
      // A handler that asks for input makes the SDK report progress and send a second request. If that one is
      // turned away, the handler has run all the same.
      if (!hasBegun || mayHaveRunAfter(error)) throw error;
      throw new McpFailure(isFinal(error) ? "rejected" : "failed", (error as McpFailure).message);
    });
  }

  async close(): Promise<void> {
    this.usable = false;
    await this.#transport.end().catch(() => {});
  }

  async #send<T>(
    { token, signal, tool }: RequestOptions & { tool?: string },
    request: (options: { signal: AbortSignal; timeout: number; headers: Record<string, string> }) => Promise<T>,
  ): Promise<T> {
    if (!this.usable) throw new McpFailure("expired", "The connection had closed.");
    this.#recentTokens = [...new Set([token, ...this.#recentTokens])].slice(0, REMEMBERED_TOKENS);
    const hasSession = "sessionId" in this.#transport && this.#transport.sessionId !== undefined;
    try {
      const headers: Record<string, string> = token ? { [TOKEN_CARRIER]: token } : {};
      return withoutSecrets(await request({ signal, timeout: NEVER_MS, headers }), this.#secrets({ token }));
    } catch (error) {
      signal.throwIfAborted();
      const isProgram = this.#transport instanceof StdioTransport;
      const failure = failureOf(error, { secrets: this.#secrets({ token }), hasSession, isProgram, tool });
      if (failure.kind === "expired" || failure.kind === "lost") this.usable = false;
      throw failure;
    }
  }

  #secrets({ token }: Pick<RequestOptions, "token">): (string | undefined)[] {
    return [...new Set([token, ...this.#recentTokens, ...this.#fixedSecrets])];
  }
}

/** Refuses an MCP task in place of a result, since nothing shows whether its work has been done. */
function objectIn(answer: { _meta?: unknown }): JsonObject {
  const sent = resultAsSent(answer);
  if (isJsonObject(sent) && !(isJsonObject(sent.task) && sent.task.taskId)) return sent;
  throw new McpFailure("failed", `Its answer is not a result: ${clip(JSON.stringify(sent ?? answer), 300)}`);
}

/** Lets the server put its own spans below ours. */
function traceMeta(): { traceparent: string } | undefined {
  const traceparent = activeTraceparent();
  return traceparent ? { traceparent } : undefined;
}

/** An elicitation is never put to a person: it holds a live connection, which would not survive the worker. */
function answerElicitation(request: ElicitRequest["params"], policy: McpOptions["elicitation"]): ElicitResult {
  if (policy !== "defaults" || !("requestedSchema" in request)) return { action: "decline" };
  const { properties, required = [] } = request.requestedSchema;
  const content = Object.fromEntries(
    Object.entries(properties).flatMap(([name, field]) => (field.default === undefined ? [] : [[name, field.default]])),
  );
  // A form with nothing to fill in is a plain "are you sure?".
  const isComplete = Object.keys(content).length > 0 && required.every((name) => Object.hasOwn(content, name));
  return isComplete ? { action: "accept", content } : { action: "decline" };
}

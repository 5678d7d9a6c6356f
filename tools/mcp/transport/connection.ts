import { randomInt } from "node:crypto";
import { createRequire } from "node:module";
import {
  Client,
  type ElicitResult,
  type Progress,
  ProtocolError,
  ProtocolErrorCode,
  RELATED_TASK_META_KEY,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { Deadline, timedOut, untilAborted } from "../../../core/base/abort.ts";
import { isJsonObject, type Json, type JsonObject } from "../../../core/base/json.ts";
import type { McpServer } from "../../../core/define/mcp.ts";
import type { ToolContext } from "../../../core/define/tool.ts";
import type { ElicitReply, McpSession, Paused } from "../../../core/wire/paused.ts";
import { activeTraceparent } from "../../../core/wire/telemetry.ts";
import { failureOf } from "../diagnose.ts";
import { isFinal, McpFailure, mayHaveRunAfter } from "../failure.ts";
import { Challenged } from "../oauth/errors.ts";
import { type CallAnswer, callAnswerOf, linksToOpen, notAResult } from "./answers.ts";
import { CALL_TAG, HttpTransport, TOKEN_CARRIER } from "./http.ts";
import { resultAsSent } from "./messages.ts";
import { OpenQuestions, type RunningCall } from "./questions.ts";
import { withoutSecrets } from "./secrets.ts";
import { secretsOf } from "./settings-secrets.ts";
import { StdioTransport } from "./stdio.ts";

const { version } = createRequire(import.meta.url)("outlast/package.json") as { version: string };
/** The longest that a timer can wait. Our own signal ends a request, in place of the SDK's 60 s. */
const NEVER_MS = 2 ** 31 - 1;
const REMEMBERED_TOKENS = 16;
const MODERN = "2026-07-28";
/** A server that ignores the newer handshake holds its connection up for this long. */
const UPGRADE_MS = 3000;
const QUESTIONS_MS = { first: 30_000, more: 50 };
const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";
// Sampling is not declared, so the SDK answers a request for it with an error.
const CAPABILITIES = { elicitation: { form: {}, url: {} }, extensions: { [TASKS_EXTENSION]: {} } };
const withMeta = z.object({ _meta: z.unknown().optional() });

export interface RequestOptions {
  token: string | undefined;
  signal: AbortSignal;
}

export interface CallOptions extends RequestOptions, Pick<ToolContext, "progress"> {
  running: RunningCall;
  round: Paused;
  taskMs: number | undefined;
}

type Negotiation = "legacy" | "auto" | { pin: string };

export interface Listeners {
  onToolsChanged(): void;
  onExit(stderrTail: string): void;
}

/**
 * Tries the `initialize` handshake first, which nearly all servers take, and then that of protocol version 2026-07-28.
 * An HTTP server that keeps no session can ask questions and run tasks only in that version, so it is offered it too.
 */
export async function connect(server: McpServer, sender: RequestOptions, listeners: Listeners): Promise<Connection> {
  const open = (mode: Negotiation, signal = sender.signal): Promise<Connection> =>
    new Connection(server, sender.token, listeners).open(mode, { ...sender, signal });
  if (server.protocol) return open(server.protocol === MODERN ? { pin: MODERN } : "legacy");
  let legacy: Connection;
  try {
    legacy = await open("legacy");
  } catch (error) {
    if (!(error instanceof McpFailure) || !["refused", "rejected", "failed"].includes(error.kind)) throw error;
    return open("auto").catch((second: unknown) => Promise.reject(second instanceof Challenged ? second : error));
  }
  if (!("url" in server) || legacy.session) return legacy;
  const deadline = new Deadline(sender.signal).in(UPGRADE_MS, () => timedOut("No answer."));
  const modern = await deadline.run((signal) => open({ pin: MODERN }, signal)).catch(() => undefined);
  if (modern) await legacy.close();
  return modern ?? legacy;
}

/** One client of the SDK. Every failure is an McpFailure or the signal's reason, and no secret comes back through it. */
export class Connection {
  /** False once it must take no more requests. The pool closes it when its last user has left. */
  usable = true;
  readonly #server: McpServer;
  readonly #listeners: Listeners;
  readonly #questions = new OpenQuestions();
  readonly #client: Client;
  readonly #transport: HttpTransport | StdioTransport;
  readonly #fixedSecrets: (string | undefined)[];
  /** A session outlives a token, and a server may quote one that an earlier request brought. */
  #recentTokens: (string | undefined)[] = [];

  constructor(server: McpServer, token: string | undefined, listeners: Listeners & { joins?: McpSession }) {
    const { onToolsChanged, onExit, joins } = listeners;
    this.#server = server;
    this.#listeners = listeners;
    this.#fixedSecrets = [...secretsOf(server), token];
    this.#transport = "url" in server ? new HttpTransport(server, token, joins) : new StdioTransport(server, onExit);
    this.#client = new Client({ name: "outlast", version }, { capabilities: CAPABILITIES });
    this.#client.setRequestHandler("elicitation/create", ({ params }, { mcpReq: { id, signal } }) => {
      const question = withoutSecrets(params, this.#secrets({ token })) as Json;
      const taskId = params._meta?.[RELATED_TASK_META_KEY]?.taskId;
      if (taskId === undefined)
        return this.#questions.ask(question, params._meta?.[CALL_TAG] as Json, signal) as Promise<ElicitResult>;
      this.#questions.keep(taskId, id, question);
      // `respond` answers it, perhaps on another worker.
      return new Promise<never>(() => {});
    });
    this.#client.setNotificationHandler("notifications/tools/list_changed", onToolsChanged);
    this.#client.onclose = () => {
      this.usable = false;
    };
  }

  get isModern(): boolean {
    return this.#client.getProtocolEra() === "modern";
  }

  get protocolVersion(): string | undefined {
    return this.#client.getNegotiatedProtocolVersion();
  }

  get session(): McpSession | undefined {
    const id = this.#transport instanceof HttpTransport ? this.#transport.sessionId : undefined;
    return id === undefined ? undefined : { id, protocolVersion: this.protocolVersion };
  }

  /** What the server has declared. With `headers`, it may want arguments repeated in HTTP headers. */
  get offers(): { resources: boolean; tasks: "extension" | "asked" | undefined; headers: boolean } {
    const { resources, tasks, extensions } = this.#client.getServerCapabilities() ?? {};
    return {
      resources: resources !== undefined,
      tasks: this.isModern ? extensions?.[TASKS_EXTENSION] && "extension" : tasks && "asked",
      headers: this.isModern && this.#transport instanceof HttpTransport,
    };
  }

  async open(mode: Negotiation, sender: RequestOptions): Promise<this> {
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
    const page = this.request("tools/list", cursor === undefined ? {} : { cursor }, sender);
    if (this.#client.getServerCapabilities()?.tools) return page;
    // A server may have tools that it forgot to declare.
    return page.catch((error: unknown) => (isFinal(error) ? {} : Promise.reject(error)));
  }

  async call(
    { name, inputSchema, task }: { name: string; inputSchema: JsonObject; task?: "asked" | "possible" },
    input: JsonObject,
    context: CallOptions,
  ): Promise<CallAnswer> {
    const { running, round, taskMs } = context;
    const asTask = task === "asked" && !this.isModern;
    const replies = round.startsOver ? {} : (round.replies ?? {});
    const params = {
      name,
      arguments: input,
      ...(asTask && { task: { ttl: taskMs } }),
      ...(Object.keys(replies).length > 0 && { inputResponses: replies }),
      ...(round.state !== undefined && { requestState: round.state }),
      _meta: { [CALL_TAG]: running.tag, ...traceMeta() },
    };
    if (asTask && this.#transport instanceof HttpTransport) this.#transport.keepsSession = true;
    // Given the output schema, the SDK would throw away the result of a tool that has run.
    const toolDefinition = { name, inputSchema } as Tool;
    let hasBegun = false;
    const onprogress = ({ message, progress, total }: Progress): void => {
      hasBegun = true;
      const text = message || (total ? `${progress} of ${total}` : String(progress));
      context.progress(withoutSecrets(text, this.#secrets(context)));
    };
    const ask: RunningCall["ask"] = (question, withdrawn) => {
      hasBegun = true;
      return running.ask(question, withdrawn);
    };
    const send = (): Promise<CallAnswer> =>
      this.#send({ ...context, tool: name }, (options) =>
        this.#client.callTool(params, { ...options, toolDefinition, onprogress }).then(
          (answer) => callAnswerOf(objectIn(answer), { asTask, session: this.session }),
          (error: unknown) => {
            const wantsLinks =
              error instanceof ProtocolError && error.code === ProtocolErrorCode.UrlElicitationRequired;
            return (wantsLinks && !hasBegun && linksToOpen(error.data)) || Promise.reject(error);
          },
        ),
      );
    try {
      return await this.#questions.during({ ...running, ask }, send);
    } catch (error) {
      // A handler that has reported progress or asked a question has run, whatever the error says.
      if (!hasBegun || mayHaveRunAfter(error)) throw error;
      throw new McpFailure(isFinal(error) ? "rejected" : "failed", (error as McpFailure).message);
    }
  }

  /** Any other request. */
  request(method: string, params: Record<string, Json>, sender: RequestOptions): Promise<JsonObject> {
    const _meta = traceMeta();
    const request = { method, params: { ...params, ...(_meta && { _meta }) } };
    return this.#send(sender, (options) => this.#client.request(request, withMeta, options)).then(objectIn);
  }

  /** Runs `work` in a session that another connection may have opened. If that has ended, the task may outlive it. */
  async inSession<T>(
    session: McpSession | undefined,
    sender: RequestOptions,
    work: (connection: Connection) => Promise<T>,
  ): Promise<T> {
    if (!session || session.id === this.session?.id) return work(this);
    const joined = new Connection(this.#server, sender.token, { ...this.#listeners, joins: session });
    // The server tells a session's requests apart by their ids, and each of the SDK's clients counts from 0.
    Object.assign(joined.#client, { _requestMessageId: randomInt(2 ** 32, 2 ** 48) });
    try {
      return await work(await joined.open("legacy", sender));
    } catch (error) {
      if (error instanceof McpFailure && error.kind === "expired") return await work(this);
      throw error;
    } finally {
      await joined.close();
    }
  }

  /** The questions of a task of protocol version 2025-11-25, which come as requests while its result is awaited. */
  async questionsOf(taskId: string, sender: RequestOptions): Promise<Record<string, Json>> {
    const deadline = new Deadline(sender.signal).in(QUESTIONS_MS.first, () => timedOut("No question came."));
    const { signal } = deadline;
    const stop = (): void => deadline.abort(new Error("The result is no longer awaited."));
    this.request("tasks/result", { taskId }, { ...sender, signal }).then(stop, stop);
    const first = await this.#questions.take(taskId, signal);
    const more = await this.#questions.take(taskId, AbortSignal.timeout(QUESTIONS_MS.more));
    stop();
    deadline.clear();
    return { ...first, ...more };
  }

  /** Answers those questions, which another connection of the session may have been asked. */
  async respond(replies: Record<string, ElicitReply>, sender: RequestOptions): Promise<void> {
    for (const [id, result] of Object.entries(replies)) {
      const response = { jsonrpc: "2.0", id: JSON.parse(id) as number, result } as const;
      await this.#send(sender, ({ headers, signal }) =>
        untilAborted(signal, (this.#transport as Transport).send(response, { headers })),
      );
    }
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
    const hasSession = this.session !== undefined;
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

function objectIn(answer: { _meta?: unknown }): JsonObject {
  const sent = resultAsSent(answer);
  if (isJsonObject(sent)) return sent;
  throw notAResult(sent ?? answer);
}

/** Lets the server put its own spans below ours. */
function traceMeta(): { traceparent: string } | undefined {
  const traceparent = activeTraceparent();
  return traceparent ? { traceparent } : undefined;
}

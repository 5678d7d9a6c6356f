import { Deadline, timedOut } from "../../../core/base/abort.ts";
import { actorKey } from "../../../core/base/actor.ts";
import { DEFAULTS } from "../../../core/base/defaults.ts";
import { logsContent } from "../../../core/base/log-content.ts";
import { formatMs, toMs } from "../../../core/base/time.ts";
import type { Credentials, McpServer } from "../../../core/define/mcp.ts";
import { McpFailure } from "../failure.ts";
import type { OAuthTokenSource } from "../oauth/tokens.ts";
import { BearerTokens, type Caller } from "./bearers.ts";
import type { Connection, connect, RequestOptions } from "./connection.ts";
import { Pool } from "./pool.ts";

/** A process may go on starting after the turn has stopped waiting, since `npx` and `uvx` download on first use. */
const START_MS = 120_000;

export interface ServerClientOptions {
  connect: typeof connect;
  credentials: Credentials | undefined;
  warn(message: string): void;
  onToolsChanged(owner: string): void;
}

type Work<T> = (connection: Connection, sender: RequestOptions) => Promise<T>;

/** Sends requests to one server, each over a pooled connection and with a token that the server still accepts. */
export class ServerClient {
  readonly #name: string;
  readonly #server: McpServer;
  readonly #options: ServerClientOptions;
  readonly #bearers: BearerTokens | undefined;
  readonly #pool: Pool;
  #oauth: Promise<OAuthTokenSource> | undefined;

  constructor(name: string, server: McpServer, options: ServerClientOptions) {
    const { connections, processes, idleTimeout } = DEFAULTS.mcp;
    this.#name = name;
    this.#server = server;
    this.#options = options;
    this.#bearers = "url" in server && server.auth ? new BearerTokens(name, options.credentials) : undefined;
    this.#pool = new Pool({
      max: server.maxConnections ?? ("url" in server ? connections : processes),
      idleMs: toMs(server.idleTimeout ?? idleTimeout),
    });
  }

  /** A request is sent again only after an answer that proves that it did not run. */
  async request<T>(caller: Caller, signal: AbortSignal, work: Work<T>): Promise<T> {
    const oauth = await this.oauth();
    if (oauth)
      return oauth.request(caller, signal, (token, signIn) =>
        this.#send({ ...caller, signIn }, { token, signal }, work),
      );
    if (!this.#bearers) return this.#send(caller, { token: undefined, signal }, work);
    for await (const token of this.#bearers.for(caller, signal)) {
      try {
        return await this.#send(caller, { token, signal }, work);
      } catch (error) {
        if (!(error instanceof McpFailure) || error.kind !== "unauthorized") throw error;
      }
    }
    throw new McpFailure("unauthorized", this.#bearers.whyNone(caller));
  }

  /** Undefined for a server without `oauth`. */
  async oauth(): Promise<OAuthTokenSource | undefined> {
    if (!("url" in this.#server) || !this.#server.oauth) return undefined;
    const server = { url: this.#server.url, oauth: this.#server.oauth };
    this.#oauth ??= import("../oauth/tokens.ts").then(
      ({ OAuthTokenSource }) => new OAuthTokenSource(this.#name, server),
    );
    return this.#oauth;
  }

  /** Callers with the same owner use the same connection. A shared one stays in its tenant. */
  ownerOf({ actor }: Caller): string {
    return actorKey(this.#server.shared ? { id: "", tenant: actor.tenant } : actor);
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  #send<T>(caller: Caller & { signIn?: string | undefined }, sender: RequestOptions, work: Work<T>): Promise<T> {
    const owner = this.ownerOf(caller);
    const key = JSON.stringify([owner, caller.signIn]);
    const open = (signal: AbortSignal): Promise<Connection> => this.#open(owner, { token: sender.token, signal });
    const send = (): Promise<T> => this.#pool.use({ key, open, signal: sender.signal }, (each) => work(each, sender));
    return send().catch((error: unknown) => {
      if (error instanceof McpFailure && error.kind === "expired") return send();
      throw error;
    });
  }

  #open(owner: string, { token, signal }: RequestOptions): Promise<Connection> {
    const { connect, warn, onToolsChanged } = this.#options;
    const ms = "url" in this.#server ? toMs(this.#server.listTimeout ?? DEFAULTS.mcp.listTimeout) : START_MS;
    const deadline = new Deadline(signal).in(ms, () => timedOut(`It did not answer within ${formatMs(ms)}.`));
    const listeners = {
      onToolsChanged: () => onToolsChanged(owner),
      // What a server wrote as it died may quote a call.
      onExit: (stderrTail: string) =>
        warn(`MCP server "${this.#name}" exited. ${logsContent(process.env) ? stderrTail : ""}`.trim()),
    };
    return connect(this.#server, { token, signal: deadline.signal }, listeners).finally(() => deadline.clear());
  }
}

import { LRUCache } from "lru-cache";
import { Deadline, isTimeout, timedOut } from "../../core/base/abort.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { hashOf } from "../../core/base/hash.ts";
import { type JsonObject, jsonBytes } from "../../core/base/json.ts";
import { toMs } from "../../core/base/time.ts";
import type { McpServer } from "../../core/define/mcp.ts";
import type { ToolContext } from "../../core/define/tool.ts";
import { mayHaveRunAfter, toolErrorOf } from "./failure.ts";
import { effectOfListed, type Listed, listTools } from "./listing.ts";
import { ConsentNeeded } from "./oauth/errors.ts";
import { resultOf } from "./result.ts";
import type { Caller } from "./transport/bearers.ts";
import { ServerClient, type ServerClientOptions } from "./transport/client.ts";
import { withholdUnprotected } from "./withhold.ts";

const LISTS_BYTES = 32 * 1024 * 1024;

/** One server of one agent, as this worker knows it: each actor's list of its tools, and the way to call them. */
export class Server {
  readonly name: string;
  readonly options: McpServer;
  readonly #client: ServerClient;
  readonly #lists = new LRUCache<string, { tools: Listed[]; owner: string; freshUntil: number }>({
    maxSize: LISTS_BYTES,
    sizeCalculation: ({ tools }) => jsonBytes(tools) + 256,
  });

  constructor(name: string, options: McpServer, host: Omit<ServerClientOptions, "onToolsChanged">) {
    this.name = name;
    this.options = options;
    this.#client = new ServerClient(name, options, { ...host, onToolsChanged: (owner) => this.#expire(owner) });
  }

  /** The caller's tools, from the server unless a recent list is at hand. */
  async list(caller: Caller, signal: AbortSignal, { afresh = false } = {}): Promise<Listed[]> {
    const { listTimeout = DEFAULTS.mcp.listTimeout, listCache = DEFAULTS.mcp.listCache } = this.options;
    const known = this.#lists.get(keyOf(caller));
    if (known && !afresh && Date.now() < known.freshUntil) return known.tools;

    const late = `It did not list its tools within ${listTimeout} (listTimeout).`;
    const listed = await new Deadline(signal)
      .in(toMs(listTimeout), () => timedOut(late))
      .run((limited) =>
        this.#client.request(caller, limited, (connection, sender) =>
          listTools(connection, sender).finally(() => {
            // A process that hangs would otherwise be asked again for ever.
            if (isTimeout(limited.reason)) connection.usable = false;
          }),
        ),
      );
    const tools = withholdUnprotected(this.name, this.options, listed);
    const owner = this.#client.ownerOf(caller);
    this.#lists.set(keyOf(caller), { tools, owner, freshUntil: Date.now() + toMs(listCache) });
    return tools;
  }

  /** The caller's last list, however old. */
  lastList(caller: Caller): Listed[] {
    return this.#lists.get(keyOf(caller))?.tools ?? [];
  }

  /** Throws as a tool does, so that the pipeline knows whether anything may have happened. */
  async call(
    tool: Listed,
    input: JsonObject,
    { caller, ...context }: ToolContext & { caller: Caller },
  ): Promise<unknown> {
    const isOnce = effectOfListed(tool, this.options) === "once";
    let mayHaveRun = false;
    const answer = await this.#client
      .request(caller, context.signal, (connection, sender) => {
        mayHaveRun = true;
        return connection.call(tool, input, { ...context, ...sender }).catch((error: unknown) => {
          mayHaveRun = mayHaveRunAfter(error);
          throw error;
        });
      })
      .catch((error: unknown) => {
        this.#expire(this.#client.ownerOf(caller));
        if (error instanceof ConsentNeeded && !mayHaveRun) throw error;
        throw toolErrorOf(error, { server: this.name, mayHaveRun, isOnce });
      });
    return resultOf(answer, { ...tool, isOnce });
  }

  oauth(): ReturnType<ServerClient["oauth"]> {
    return this.#client.oauth();
  }

  close(): Promise<void> {
    return this.#client.close();
  }

  #expire(owner: string): void {
    for (const list of this.#lists.values()) if (list.owner === owner) list.freshUntil = 0;
  }
}

/** Claims may decide what a server offers, and a conversation with no token must not get the list of one that has. */
function keyOf({ actor, openToken }: Caller): string {
  return hashOf(actor, openToken !== undefined);
}

import { LRUCache } from "lru-cache";
import { Deadline, isTimeout, timedOut } from "../../core/base/abort.ts";
import { DEFAULTS } from "../../core/base/defaults.ts";
import { ToolError } from "../../core/base/errors.ts";
import { hashOf } from "../../core/base/hash.ts";
import { type JsonObject, jsonBytes } from "../../core/base/json.ts";
import { toMs } from "../../core/base/time.ts";
import type { McpServer } from "../../core/define/mcp.ts";
import type { ToolContext } from "../../core/define/tool.ts";
import { HELD_QUESTIONS_MS, type Paused } from "../../core/wire/paused.ts";
import { type Call, callOf, Pause } from "../call.ts";
import { partsOf } from "./content.ts";
import { Asker } from "./elicit.ts";
import { mayHaveRunAfter, toolErrorOf } from "./failure.ts";
import { linksIn } from "./links.ts";
import { effectOfListed, type Listed, listTools } from "./listing.ts";
import { ConsentNeeded } from "./oauth/errors.ts";
import { resultOf } from "./result.ts";
import { callInRounds } from "./rounds.ts";
import type { CallAnswer } from "./transport/answers.ts";
import type { Caller } from "./transport/bearers.ts";
import { ServerClient, type ServerClientOptions } from "./transport/client.ts";
import type { RunningCall } from "./transport/questions.ts";
import { withholdUnprotected } from "./withhold.ts";

const LISTS_BYTES = 32 * 1024 * 1024;
const TASK_ID_MS = 2000;

interface Calling {
  caller: Caller;
  context: ToolContext;
}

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
  async call(tool: Listed, input: JsonObject, { caller, context }: Calling): Promise<unknown> {
    const call = callOf(context) as Call;
    const isOnce = effectOfListed(tool, this.options) === "once";
    const asker = new Asker(call, this.name, this.options.elicitation);
    const running: RunningCall = {
      tag: context.idempotencyKey,
      workflowId: call.workflowId,
      ask: (params, withdrawn) => asker.ask(params, withdrawn),
      stopClock: () => call.stopClock?.(HELD_QUESTIONS_MS),
    };
    const send = async (round: Paused): Promise<CallAnswer> => {
      // A task that has begun can be cancelled only by its id, so its answer is awaited a little longer.
      const signal = tool.task ? afterDelay(context.signal, TASK_ID_MS) : context.signal;
      const options = { running, round, taskMs: call.spec.taskMs, progress: context.progress };
      let mayHaveRun = false;
      try {
        return await this.#client.request(caller, signal, (connection, sender) => {
          context.signal.throwIfAborted();
          mayHaveRun = true;
          return connection.call(tool, input, { ...options, ...sender }).catch((error: unknown) => {
            mayHaveRun = mayHaveRunAfter(error);
            throw error;
          });
        });
      } catch (error) {
        this.#expire(this.#client.ownerOf(caller));
        // If the handler has run in an earlier round of this attempt, trying again would start it over.
        mayHaveRun ||= round.rounds > (call.task.resume?.rounds ?? 0);
        if (error instanceof ConsentNeeded && !mayHaveRun) throw error;
        throw toolErrorOf(error, { server: this.name, mayHaveRun, isOnce });
      }
    };
    const answer = await callInRounds({
      ...{ call, asker, send, server: this.name, signal: context.signal, isProgram: !("url" in this.options) },
      connect: (signal, work) => this.#client.request(caller, signal, work),
    });
    if (answer instanceof Pause) return answer;
    if (tool.hasResources) call.links = linksIn(answer, { server: this.name, room: call.task.room });
    return resultOf(answer, { ...tool, isOnce });
  }

  /** A resource's contents, as a tool would return them. */
  async read(uri: string, { caller, context }: Calling): Promise<unknown> {
    const { contents, resultType } = await this.#client
      .request(caller, context.signal, (connection, sender) => connection.request("resources/read", { uri }, sender))
      .catch((error: unknown) => {
        throw error instanceof ConsentNeeded ? error : toolErrorOf(error, { server: this.name, mayHaveRun: false });
      });
    if (resultType === "input_required")
      throw new ToolError(`MCP server "${this.name}" gives it only after a question to the user.`);
    const values = partsOf([contents ?? []].flat().map((resource) => ({ type: "resource", resource }))).map(
      ({ value }) => value,
    );
    return values.length === 1 ? values[0] : values;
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

function afterDelay(signal: AbortSignal, ms: number): AbortSignal {
  const later = new AbortController();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => setTimeout(() => later.abort(signal.reason), ms).unref(), { once: true });
  return later.signal;
}

/** Claims may decide what a server offers, and a conversation with no token must not get the list of one that has. */
function keyOf({ actor, openToken }: Caller): string {
  return hashOf(actor, openToken !== undefined);
}

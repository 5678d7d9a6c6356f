import { LRUCache } from "lru-cache";
import { hashOf } from "../../core/base/hash.ts";
import { FIND_TOOLS } from "../../core/base/names.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import { type Call, callsOf, type Entry, type EntryOf, lastOf, type Position } from "../../core/journal/entries.ts";
import { pageAfter } from "../../core/journal/reader.ts";
import { type AgentSpec, type ScriptSpec, scriptMayCall } from "../../core/journal/spec.ts";
import type { HandedBack } from "../../core/wire/activities.ts";
import type { ScriptResult, ScriptTask } from "../../core/wire/script.ts";
import { noSuchAgent } from "../agent/agents.ts";
import { toolQueryOf } from "../call/call.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import { sourceOf } from "../rewind.ts";
import type { Services } from "../services.ts";
import { currentRun } from "../workflow.ts";
import { type Found, ScriptReplay, type Surroundings } from "./replay.ts";

/** Each has a thread. One that is dropped starts again from the journal, as it would on another worker. */
const KEPT = { scripts: 64, ms: 60_000 };

/** Runs scripts, and keeps each where it stopped, so that its next run is given only the outcomes that are new. */
export class Scripts {
  readonly #services: Services;
  readonly #paused = new LRUCache<string, ScriptReplay>({
    max: KEPT.scripts,
    ttl: KEPT.ms,
    ttlAutopurge: true,
    dispose: (replay, _key, reason) => reason !== "delete" && replay.close(),
  });

  constructor(services: Services) {
    this.#services = services;
    services.closing.addEventListener("abort", () => {
      while (this.#paused.size > 0) this.#paused.pop()?.close();
    });
  }

  /** Runs a script as far as it can go on the outcomes that it has. It holds no activity while its calls run. */
  run(task: ScriptTask): Promise<ScriptResult | HandedBack> {
    return withHeartbeat(async ({ signal }) => {
      const { agents, contexts, closing } = this.#services;
      if (!agents.has(task.agent)) return noSuchAgent(agents, task.agent);
      const key = hashOf(currentRun().workflowId, task.reply, task.callId, task.input ?? null, task.now, task.seed);
      // It is taken out while it runs, so that no other attempt shares it.
      let replay = this.#paused.get(key);
      this.#paused.delete(key);
      try {
        const context = await contexts.at(task.at);
        const { spec, runs, code } = scriptIn(context, task);
        const around = { find: this.#finder(task, { spec, runs, signal }), limits: spec.limits, signal };
        if (!replay || !(await this.#catchUp(replay, { task, context, around }))) {
          replay?.close();
          replay = new ScriptReplay(task, {
            code,
            now: task.now,
            seed: task.seed,
            names: callableIn(spec, runs),
            ...runs,
          });
          if (!(await this.#catchUp(replay, { task, context, around }))) throw new Error("Its reply is not there.");
        }
        const result = replay.next(task.room);
        if (result.end || closing.aborted) replay.close();
        else this.#paused.set(key, replay);
        return result;
      } catch (error) {
        replay?.close();
        if (!signal.aborted) logDetail("warn", "A script could not be run", causeOf(error), error);
        throw expectedFailure({ message: causeOf(error) });
      }
    });
  }

  /** False if the script has read entries that the journal no longer has, as after a reset. */
  async #catchUp(
    replay: ScriptReplay,
    { task, context, around }: { task: ScriptTask; context: Entry[]; around: Surroundings },
  ): Promise<boolean> {
    const start = replay.position;
    const isStart = ({ seq, hash }: Position): boolean => seq === start.seq && hash === start.hash;
    const index = context.findLastIndex(isStart);
    const news = context.slice(index + 1);
    if (index >= 0 && !news.some(({ type }) => type === "script_cut")) {
      await replay.read(news, around);
      return true;
    }
    if (start.seq > task.at.seq) return false;

    // A rollover has taken entries out of the context, so they are read from where they were archived.
    for (let after = start.seq - 1; after < task.at.seq; ) {
      const { entries } = await pageAfter(sourceOf(this.#services), after);
      const page = entries.filter((entry): entry is Entry => entry.type !== "gap");
      if (page.length === 0 || page.length < entries.length) throw new Error("The results of its calls are not there.");
      if (after < start.seq && !page.some(isStart)) return false;
      await replay.read(
        page.filter(({ seq }) => seq > start.seq && seq <= task.at.seq),
        around,
      );
      after = (page.at(-1) as Entry).seq;
    }
    return true;
  }

  /** A script gets the tools that the model could call, whether or not a search has found them yet. */
  #finder(
    task: ScriptTask,
    { spec, runs, signal }: { spec: AgentSpec; runs: ScriptSpec; signal: AbortSignal },
  ): Surroundings["find"] {
    const find = async (name: string): Promise<Found> => {
      const listed = spec.tools.find((tool) => tool.name === name);
      const served = !listed && spec.search ? this.#services.agents.get(task.agent) : undefined;
      const catalogue = await served?.catalogueFor(toolQueryOf(this.#services, task, signal), spec.clashes);
      const [tool] = listed ? [listed] : ((await catalogue?.load([name])) ?? []);
      if (tool && scriptMayCall(runs, tool)) return { spec: tool, isListed: listed !== undefined };
      if (tool) return { error: { kind: "refused", message: "Not run: a script cannot call it. Call it yourself." } };
      const names = callableIn(spec, runs);
      const advice = spec.search ? `Search with ${FIND_TOOLS}.` : `The tools are: ${clip(names.join(", "), 1000)}.`;
      return { error: { kind: "unknown_tool", message: `There is no such tool. ${advice}` } };
    };
    const known = new Map<string, Promise<Found>>();
    return (name) => {
      if (!known.has(name)) known.set(name, find(name));
      return known.get(name) as Promise<Found>;
    };
  }
}

function callableIn({ tools }: AgentSpec, runs: ScriptSpec): string[] {
  return tools.flatMap((tool) => (scriptMayCall(runs, tool) ? tool.name : []));
}

function scriptIn(context: readonly Entry[], task: ScriptTask): { spec: AgentSpec; runs: ScriptSpec; code: string } {
  const spec = lastOf(context, "agent")?.spec as AgentSpec;
  const reply = context.findLast(({ seq }) => seq === task.reply.seq) as EntryOf<"reply">;
  const call = callsOf(reply).find(({ id }) => id === task.callId) as Call;
  const runs = spec.tools.find(({ name }) => name === call.tool)?.runs as ScriptSpec;
  const { code } = (task.input ?? call.input) as { code: string };
  return { spec, runs, code };
}

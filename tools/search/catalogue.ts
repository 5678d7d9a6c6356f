import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { causeOf, formatBytes } from "../../core/base/text.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import { type Ranking, rankingOf, type Searchable } from "./ranking.ts";

/** A tool that the model may use. Its spec is made only on demand, since that compiles its schema. */
export interface Candidate extends Searchable {
  /** What `toolSearch.always` may call it, besides its name. */
  path?: string;
  /** Rejects with a warning if the tool cannot be used. */
  load(): Promise<ToolSpec>;
}

export function candidateOf(spec: ToolSpec): Candidate {
  return { name: spec.name, description: spec.description, schema: spec.schema, load: async () => spec };
}

/** The specs of those that can be used, and why the others cannot. */
export async function loadAll(candidates: readonly Candidate[]): Promise<{ tools: ToolSpec[]; leftOut: string[] }> {
  const [tools, broken, huge]: [ToolSpec[], string[], string[]] = [[], [], []];
  for (const { name, load } of candidates) {
    const tool = await load().catch((error: unknown) => void broken.push(causeOf(error, 1000)));
    if (!tool) continue;
    if (jsonBytes(tool) <= SIZES.agent) tools.push(tool);
    else
      huge.push(
        `A request holds ${formatBytes(SIZES.agent)} of tools, and ${name} alone is larger, so it is left out.`,
      );
  }
  return { tools, leftOut: [...broken, ...huge] };
}

/** All the tools that one actor's model may use in a turn. It stays on the worker, so history holds none of it. */
export class Catalogue {
  readonly #byName: ReadonlyMap<string, Candidate>;
  readonly #warn: (message: string) => void;
  #ranking: Promise<Ranking> | undefined;

  constructor(candidates: readonly Candidate[], warn: (message: string) => void) {
    this.#byName = new Map(candidates.map((candidate) => [candidate.name, candidate]));
    this.#warn = warn;
  }

  get candidates(): Candidate[] {
    return [...this.#byName.values()];
  }

  /** Builds the index, unless this worker has one of equal tools. */
  ranking(): Promise<Ranking> {
    this.#ranking ??= rankingOf(this.candidates);
    return this.#ranking;
  }

  /** The usable tools among those names, in their order. */
  async load(names: readonly string[]): Promise<ToolSpec[]> {
    const { tools, leftOut } = await loadAll(names.flatMap((name) => this.#byName.get(name) ?? []));
    for (const warning of leftOut) this.#warn(warning);
    return tools;
  }

  async search(query: string, most: number): Promise<ToolSpec[]> {
    const found: ToolSpec[] = [];
    for (const name of (await this.ranking())(query)) {
      if (found.push(...(await this.load([name]))) >= most) break;
    }
    return found;
  }
}

import { z } from "zod";
import { ConfigError } from "../../core/base/errors.ts";
import { hashOf } from "../../core/base/hash.ts";
import type { Case } from "../cases/case.ts";
import { readText } from "../text.ts";
import { type EvalCase, type EvalReport, type EvalSide, REPORT_VERSION, sideOf } from "./report.ts";

const run = z.looseObject({
  status: z.enum(["passed", "failed", "error"]),
  turns: z.array(z.looseObject({ calls: z.array(z.looseObject({})), checks: z.array(z.looseObject({})) })),
  steps: z.number(),
  usage: z.record(z.string(), z.number()),
  modelMs: z.number(),
  uncanned: z.array(z.string()),
});

const saved = z.object({
  version: z.literal(REPORT_VERSION),
  candidate: z.object({ cases: z.array(z.looseObject({ name: z.string(), hash: z.string(), runs: z.array(run) })) }),
});

/** An earlier report's candidate, in those of `cases` that have not changed since. */
export async function readBaseline(baseline: string | EvalReport, cases: readonly Case[]): Promise<EvalSide> {
  const isFile = typeof baseline === "string";
  const name = isFile ? baseline : "The baseline";
  const { data } = saved.safeParse(isFile ? await readText(baseline).then(jsonIn) : baseline);
  const fix = "Save one with: outlast eval <cases> --save <file>";
  if (!data) throw new ConfigError(`${name} is not an eval's report of version ${REPORT_VERSION}. ${fix}`);

  const hashes = new Map(cases.map((each) => [each.name, hashOfCase(each)]));
  const kept = (data.candidate.cases as unknown as EvalCase[]).filter(({ name, hash }) => hashes.get(name) === hash);
  if (kept.length === 0) throw new ConfigError(`${name} has none of these cases as they are now. ${fix}`);
  if (kept.some(({ runs }) => runs.some(({ status }) => status === "error"))) {
    throw new ConfigError(`${name} has runs that were not judged, so it is no measure. ${fix}`);
  }
  return sideOf("the baseline", kept);
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A hash of a case's content. Moving the case, or parts of it, in its file does not change it. */
export function hashOfCase({ actor, turns }: Case): string {
  const placeless = (list: readonly object[] | undefined): unknown => list?.map((each) => ({ ...each, where: "" }));
  const content = turns.map(({ results, expect, ...message }) => ({
    ...message,
    results: placeless(results.flat()),
    expect: expect && {
      ...expect,
      calls: placeless(expect.calls),
      allow: placeless(expect.allow),
      never: placeless(expect.never),
    },
  }));
  return hashOf(actor, content).slice(0, 16);
}

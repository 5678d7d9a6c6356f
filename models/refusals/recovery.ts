import { clip } from "../../core/base/text.ts";
import { ModelError, type Prompt } from "../../core/define/model.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { ForbiddenError, InferredOverflow } from "../provider-errors.ts";
import { blocked } from "../replies.ts";
import { type Fallback, fallbackOf, leavingOut, type Plan } from "./fallbacks.ts";
import { bareProbe, lengthProbes, refusedTools } from "./probes.ts";
import { type Answered, isTransient, type Refused, type Requests } from "./requests.ts";

type Name = Fallback["name"];

/** Another form of the same request, which a server that took the first form may refuse. Each is tried alone. */
const OTHER_FORMS: Name[] = ["nullContent", "reasoningEverywhere", "plainArgumentNames"];
/** These only take something away, so they can be combined. */
const PLAINER: Name[] = ["outputInWords", "choiceInWords", "plainSchemas", "resultsAsText", "resultsApart"];
/** The order in which fallbacks are tried, each alone: first those that lose the least. */
const ORDER: Name[] = [
  ...OTHER_FORMS,
  "noReasoning",
  ...PLAINER,
  "effortUnset",
  "effortNone",
  "fewerTools",
  "historyAsText",
];
/** A server whose chat template cannot read these forms answers 500. That counts as a refusal, and not as an outage. */
const MAY_CRASH: Name[] = [...OTHER_FORMS, "effortNone"];

/** Fixes a refusal whose wording names no fix, or throws it. */
export async function recover(requests: Requests, prompt: Prompt, first: Refused): Promise<Answered> {
  const { refusal, plan } = first;
  if (refusal instanceof ForbiddenError) return blockedOrDenied(requests, prompt, { plan, refusal });
  if (refusal.kind !== "rejected" || requests.isOverruled(refusal, prompt)) throw refusal;
  const fixed =
    (await tryPlainer(requests, prompt, plan)) ??
    (await tryShorter(requests, prompt, first)) ??
    (await tryWithoutRefusedTools(requests, prompt, plan));
  if (!fixed) throw refusal;
  const said = clip(refusal.message, 500);
  return { ...fixed, plan: fixed.plan.map((fallback) => (plan.includes(fallback) ? fallback : { ...fallback, said })) };
}

/** Tries each fallback alone, so that only the needed one is kept. Then several, for a request with several faults. */
async function tryPlainer(requests: Requests, prompt: Prompt, plan: Plan): Promise<Answered | undefined> {
  const candidates = ORDER.map((name) => fallbackOf(name, prompt)).filter(
    (fallback) => requests.sender.allows(fallback) && requests.isNew(prompt, [...plan, fallback]),
  );
  // It is not known which of them was needed, so no other conversation gets them.
  const together = (names: Name[]): Plan =>
    candidates.filter(({ name }) => names.includes(name)).map((fallback) => ({ ...fallback, scope: "conversation" }));
  const firstLoss = candidates.find((fallback) => fallback.alwaysWarns);
  for (const added of [
    ...candidates.map((fallback) => [fallback]),
    together(PLAINER),
    together([...PLAINER, "historyAsText"]),
  ]) {
    const unchanged = firstLoss && added[0] === firstLoss && (await tryAgain(requests, prompt, plan));
    if (unchanged) return unchanged;
    const answered = await tryPlan(requests, prompt, [...plan, ...added]).catch((error: unknown) => {
      const crashed =
        error instanceof ModelError && isTransient(error) && added.some(({ name }) => MAY_CRASH.includes(name));
      if (!crashed) throw error;
    });
    if (answered) return answered;
  }
  return undefined;
}

/** Reports an overflow only if the provider takes a shorter request, since compacting the context cannot be undone. */
async function tryShorter(
  requests: Requests,
  prompt: Prompt,
  { plan, refusal }: Refused,
): Promise<Answered | undefined> {
  for (const probes of lengthProbes(prompt)) {
    if (!(await areTaken(requests, probes, plan))) continue;
    const answered = await tryAgain(requests, prompt, plan);
    if (answered) return answered;
    throw new InferredOverflow(`The request is taken only when it is shorter. ${refusal.message}`);
  }
  return undefined;
}

async function areTaken(requests: Requests, probes: Prompt[], plan: Plan): Promise<boolean> {
  for (const probe of probes) if (await requests.probe(probe, plan)) return false;
  return true;
}

async function tryWithoutRefusedTools(requests: Requests, prompt: Prompt, plan: Plan): Promise<Answered | undefined> {
  const refused = await refusedTools(requests, prompt, plan);
  if (refused.tools.length === 0) return undefined;
  const fewer = [...plan, leavingOut(refused.tools)];
  const prompted = fallbackOf("promptedTools", prompt);
  const leaveOut = async (): Promise<Answered | undefined> =>
    (await tryPlan(requests, prompt, fewer)) ?? tryPlainer(requests, prompt, fewer);
  const describe = async (): Promise<Answered | undefined> =>
    requests.sender.allows(prompted) ? tryPlan(requests, prompt, [...plan, prompted]) : undefined;
  return refused.isMost ? ((await describe()) ?? leaveOut()) : ((await leaveOut()) ?? describe());
}

/** Takes a 403 for a content filter's block if a harmless request with the same key succeeds. */
async function blockedOrDenied(
  requests: Requests,
  prompt: Prompt,
  { plan, refusal }: { plan: Plan; refusal: ForbiddenError },
): Promise<Answered> {
  if (await requests.probe(bareProbe(prompt), plan)) throw refusal;
  return (
    (await tryAgain(requests, prompt, plan)) ?? { plan: [], generation: { ...blocked(refusal.said), usage: NO_USAGE } }
  );
}

async function tryPlan(requests: Requests, prompt: Prompt, plan: Plan): Promise<Answered | undefined> {
  return requests.isNew(prompt, plan) ? tryAgain(requests, prompt, plan) : undefined;
}

/** Sends a request even if it was refused before. A refusal may be transient, so this precedes any lossy fallback. */
async function tryAgain(requests: Requests, prompt: Prompt, plan: Plan): Promise<Answered | undefined> {
  const outcome = await requests.ask(prompt, plan);
  if ("generation" in outcome) return outcome;
  if (isTransient(outcome.refusal)) throw outcome.refusal;
  return undefined;
}

import { clip } from "../../core/base/text.ts";
import { ModelError, type Prompt } from "../../core/define/model.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { ForbiddenError, InferredOverflow } from "../provider-errors.ts";
import { blocked } from "../replies.ts";
import { leavingOut, type Plan, type Step, stepOf } from "./fallbacks.ts";
import { bareProbe, lengthProbes, refusedTools } from "./probes.ts";
import { type Answered, passes, type Refused, type Requests } from "./requests.ts";

type Name = Step["name"];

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
/** A chat template that cannot read these answers 500, which is then no outage. */
const MAY_CRASH: Name[] = [...OTHER_FORMS, "effortNone"];

/** Cures a refusal whose wording names no cure, or throws it. */
export async function recover(requests: Requests, prompt: Prompt, first: Refused): Promise<Answered> {
  const { refusal, plan } = first;
  if (refusal instanceof ForbiddenError) return blockedOrDenied(requests, prompt, { plan, refusal });
  if (refusal.kind !== "rejected" || requests.isOverruled(refusal, prompt)) throw refusal;
  const cured =
    (await tryPlainer(requests, prompt, plan)) ??
    (await tryShorter(requests, prompt, first)) ??
    (await tryWithoutRefusedTools(requests, prompt, plan));
  if (!cured) throw refusal;
  const said = clip(refusal.message, 500);
  return { ...cured, plan: cured.plan.map((step) => (plan.includes(step) ? step : { ...step, said })) };
}

/** One fallback at a time, so that only the one that is needed is kept. Then several, for a request with several faults. */
async function tryPlainer(requests: Requests, prompt: Prompt, plan: Plan): Promise<Answered | undefined> {
  const steps = ORDER.map((name) => stepOf(name, prompt)).filter(
    (step) => requests.sender.allows(step) && requests.isNew(prompt, [...plan, step]),
  );
  // It is not known which of them was needed, so no other conversation gets them.
  const together = (names: Name[]): Plan =>
    steps.filter(({ name }) => names.includes(name)).map((step) => ({ ...step, scope: "conversation" }));
  const firstLoss = steps.find((step) => step.alwaysWarns);
  for (const added of [...steps.map((step) => [step]), together(PLAINER), together([...PLAINER, "historyAsText"])]) {
    const unchanged = firstLoss && added[0] === firstLoss && (await tryAgain(requests, prompt, plan));
    if (unchanged) return unchanged;
    const answered = await tryPlan(requests, prompt, [...plan, ...added]).catch((error: unknown) => {
      const crashed =
        error instanceof ModelError && passes(error) && added.some(({ name }) => MAY_CRASH.includes(name));
      if (!crashed) throw error;
    });
    if (answered) return answered;
  }
  return undefined;
}

/** What is compacted never comes back, so the provider must first show that it takes a shorter request. */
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
  const prompted = stepOf("promptedTools", prompt);
  const leaveOut = async (): Promise<Answered | undefined> =>
    (await tryPlan(requests, prompt, fewer)) ?? tryPlainer(requests, prompt, fewer);
  const describe = async (): Promise<Answered | undefined> =>
    requests.sender.allows(prompted) ? tryPlan(requests, prompt, [...plan, prompted]) : undefined;
  return refused.isMost ? ((await describe()) ?? leaveOut()) : ((await leaveOut()) ?? describe());
}

/** A 403 is about the key, unless the same key may send other words. */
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

/** Sends a request even if it was refused before. That comes ahead of any loss, since a refusal may be a passing one. */
async function tryAgain(requests: Requests, prompt: Prompt, plan: Plan): Promise<Answered | undefined> {
  const outcome = await requests.ask(prompt, plan);
  if ("generation" in outcome) return outcome;
  if (passes(outcome.refusal)) throw outcome.refusal;
  return undefined;
}

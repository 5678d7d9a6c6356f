// Runs an agent's `model` and `limits` functions.
import { LRUCache } from "lru-cache";
import { hashText } from "../../core/base/hash.ts";
import { checkChosen } from "../../core/checks/config.ts";
import type { Agent, Limits, Models, TurnContext } from "../../core/define/agent.ts";
import type { Choice } from "../../core/define/choice.ts";
import type { Model } from "../../core/define/model.ts";

/** A model remembers what its provider refused, so a function that builds an equal one each turn gets the first. */
const models = new LRUCache<string, Model>({ max: 500 });

/**
 * The agent with what its functions return for this turn in their place, checked as a config is. Of the variants whose
 * model is a function only `variant` stays, so that a fault in one reaches no conversation on another.
 */
export async function withChoices(
  agent: Agent,
  { turn, variant, where }: { turn: TurnContext; variant: string | undefined; where: string },
): Promise<Agent> {
  const context = { ...turn, actor: structuredClone({ ...turn.actor, claims: turn.actor.claims ?? {} }) };
  const choose = async <Value extends Models | Limits | undefined>(choice: Choice<Value>): Promise<Value> =>
    typeof choice === "function" ? choice(context) : choice;
  const chooseModels = async (choice: Choice<Models>): Promise<Models> =>
    typeof choice === "function" ? ([await choose(choice)].flat().map(reused) as Model[]) : choice;

  const kept = Object.entries(agent.variants ?? {}).filter(
    ([name, { model }]) => name === variant || typeof model !== "function",
  );
  const [model, limits, variants] = await Promise.all([
    chooseModels(agent.model),
    choose(agent.limits),
    Promise.all(
      kept.map(async ([name, own]) => [name, { ...own, model: own.model && (await chooseModels(own.model)) }]),
    ),
  ]);
  const chosen = { model, limits, variants: Object.fromEntries(variants) };
  checkChosen(chosen, where);
  return { ...agent, ...chosen };
}

function reused(model: unknown): unknown {
  if (Object(model) !== model || !isPlainData(model)) return model;
  const key = hashText(JSON.stringify(model));
  if (!models.has(key)) models.set(key, model as Model);
  return models.get(key);
}

/** Whether its JSON says all that there is to it. Two functions, such as providers of credentials, may differ. */
function isPlainData(value: unknown): boolean {
  if (Object(value) !== value) return true;
  const isPlain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  return isPlain && Object.values(value as object).every(isPlainData);
}

import { isDeeperThan, isJsonObject, jsonBytes } from "../../core/base/json.ts";
import { AGENT_NAME } from "../../core/base/names.ts";
import { COUNTS, INPUT, SIZES } from "../../core/base/sizes.ts";

const ID_RULE = `1 to ${COUNTS.idLength} characters, with no control characters`;
const OPTIONS = ["actor", "id", "taskQueue"];
const ACTOR_FIELDS = ["id", "tenant", "issuer", "claims"];

/** What is wrong with the arguments of `runAgent`, if anything. The client's checks need zod, which is too large here. */
export function problemWith(agent: unknown, text: unknown, options: unknown): string | undefined {
  if (typeof agent !== "string" || !AGENT_NAME.test(agent))
    return "agent: expected an agent's name: 1 to 64 letters, digits, _ . or -";
  if (typeof text !== "string" || text.trim() === "") return "text: expected a string that is not empty";
  if (jsonBytes(text) > SIZES.text) return `text: the limit is ${SIZES.text / 1024} KB. Shorten it`;
  if (!isJsonObject(options) || hasOthers(options, OPTIONS)) return `options: it takes ${OPTIONS.join(", ")}`;
  const { actor, id, taskQueue } = options;
  if (id !== undefined && !isId(id)) return `options.id: expected ${ID_RULE}`;
  if (`${agent}/${id ?? ""}`.length > COUNTS.workflowIdLength)
    return `options.id: with the agent's name, it has at most ${COUNTS.workflowIdLength - 1} characters`;
  if (taskQueue !== undefined && !isId(taskQueue)) return `options.taskQueue: expected ${ID_RULE}`;
  return actor === undefined ? undefined : problemWithActor(actor);
}

function problemWithActor(actor: unknown): string | undefined {
  if (!isJsonObject(actor) || hasOthers(actor, ACTOR_FIELDS))
    return `options.actor: it takes ${ACTOR_FIELDS.join(", ")}. A workflow cannot seal a token: use the config's credentials`;
  const { id, tenant, issuer, claims = {} } = actor;
  if (!isId(id)) return `options.actor.id: expected ${ID_RULE}`;
  if (tenant !== undefined && !isId(tenant)) return `options.actor.tenant: expected ${ID_RULE}`;
  if (issuer !== undefined && (typeof issuer !== "string" || !issuer)) return "options.actor.issuer: expected a string";
  if (isJsonObject(claims) && isSmallJson(actor)) return undefined;
  return `options.actor.claims: expected an object of plain JSON. An actor takes at most ${SIZES.actor / 1024} KB`;
}

function isSmallJson(actor: object): boolean {
  try {
    return jsonBytes(actor) <= SIZES.actor && !isDeeperThan(INPUT.depth - 1, actor);
  } catch {
    return false;
  }
}

function isId(id: unknown): boolean {
  return typeof id === "string" && id.trim() !== "" && id.length <= COUNTS.idLength && !/[\p{Cc}\p{Cs}]/u.test(id);
}

function hasOthers(fields: object, known: string[]): boolean {
  return Object.entries(fields).some(([name, value]) => value !== undefined && !known.includes(name));
}

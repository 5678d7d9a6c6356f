import { canonicalJson, isJsonObject, isLongNumber, type Json, type JsonObject } from "../base/json.ts";
import { Branch, isContainer } from "./branch.ts";
import type { Guide } from "./guide.ts";
import { atPath, child, dropped, MOST_ISSUES, omitted, type Repair, renamed, reread, show } from "./report.ts";
import { foldKey, meaningsOf } from "./spelling.ts";

const DEEPEST = 64;
const MOST_STEPS = 300_000;
/** Nested unions can read one object in exponentially many ways, here and in the validator. */
const MOST_VISITS = 1024;

interface Repaired {
  /** Always a fresh copy. */
  json: Json;
  repairs: Repair[];
  /** Problems that refuse the call: a value with two possible meanings, or one over a limit. */
  refusals: string[];
  /** Whether types, choices and required keys are right, all the way down. */
  fits: boolean;
}

interface Walk {
  guide: Guide;
  /** Adds the defaults of absent fields, or takes out the fields that equal theirs. */
  defaults: "add" | "drop" | undefined;
  /** Takes a string of digits where only a number fits and a double cannot hold it, and says what to put there. */
  longNumber: ((digits: string) => Json) | undefined;
  steps: number;
  /** How often each object or array was visited, by its path. */
  visits: Map<string, number>;
}

interface Place {
  walk: Walk;
  path: string;
  depth: number;
}

class LimitPassed extends Error {}

/** Repairs the mistakes that have only one possible meaning. The validator reports the rest. */
export function repair(
  guide: Guide,
  raw: Json,
  { defaults, longNumber }: Partial<Pick<Walk, "defaults" | "longNumber">> = {},
): Repaired {
  const place = { walk: { guide, defaults, longNumber, steps: 0, visits: new Map() }, path: "", depth: 0 };
  try {
    const isBlank = raw === null || raw === undefined || (typeof raw === "string" && raw.trim() === "");
    const repaired = repairValue(guide.root, isBlank ? {} : raw, place);
    if (isBlank) repaired.repairs.unshift(reread("", raw, {}));
    return repaired;
  } catch (error) {
    if (!(error instanceof LimitPassed)) throw error;
    return { ...unfit(null), refusals: [error.message] };
  }
}

function repairValue(branches: Branch[], value: Json, place: Place): Repaired {
  checkLimits(value, place);
  const { longNumber } = place.walk;
  if (longNumber && isLongNumber(value) && !admits(branches, value) && admits(branches, Number(value))) {
    return { json: longNumber(value), repairs: [], refusals: [], fits: true };
  }
  const tried: (Repaired & { branch: Branch })[] = [];
  for (const branch of branches) {
    const asSent = branch.admits(value);
    const meanings = asSent ? [value] : typeof value === "string" ? meaningsOf(value, branch.choices) : [];
    for (const meaning of meanings) {
      if (!branch.admits(meaning) || (branches.length > 1 && hasOtherTag(branch, meaning))) continue;
      const repaired = repairInside(branch, meaning, place);
      if (!asSent) repaired.repairs.unshift(reread(place.path, value, meaning));
      if (repaired.fits && repaired.repairs.length + repaired.refusals.length === 0) return repaired;
      tried.push({ ...repaired, branch });
    }
  }
  return choose(tried, value, place);
}

function checkLimits(value: Json, { path, depth, walk }: Place): void {
  if (depth > DEEPEST) throw new LimitPassed(atPath(path, `nested more than ${DEEPEST} levels deep`));
  if (typeof value === "number" && !Number.isFinite(value))
    throw new LimitPassed(atPath(path, "the number is too large"));
  const visits = isContainer(value) ? (walk.visits.get(path) ?? 0) + 1 : 0;
  if (visits > 0) walk.visits.set(path, visits);
  if (++walk.steps > MOST_STEPS || visits > MOST_VISITS) {
    throw new LimitPassed("The arguments are too large or intricate to check. Send less.");
  }
}

function choose(tried: (Repaired & { branch: Branch })[], value: Json, place: Place): Repaired {
  const { guide } = place.walk;
  const fitting = tried.filter(({ fits }) => fits);
  const [first, ...others] = fitting;
  if (!first) {
    if (tried[0] && tried.length === 1) return tried[0];
    return { ...(isContainer(value) ? repairValue(guide.anything, value, place) : unfit(value)), fits: false };
  }
  const agrees = (other: Repaired): boolean => canonicalJson(other.json) === canonicalJson(first.json);
  if (others.every(agrees)) return fitting.find(({ refusals }) => refusals.length > 0) ?? first;

  const validAsSent = fitting.filter(({ repairs }) => repairs.every((each) => each.dropsKey));
  if (guide.unions === "all" && validAsSent.length > 1 && isJsonObject(value)) {
    return repairObject(
      new Branch([...new Set(validAsSent.flatMap(({ branch }) => branch.parts))], guide),
      value,
      place,
    );
  }
  const forms = isContainer(first.json) ? "" : ` (${[...new Set(fitting.map(({ json }) => show(json)))].join(" or ")})`;
  const refusal = `${show(value)} can be read in more than one way${forms}. Send exactly one of the allowed forms`;
  return { json: first.json, repairs: [], refusals: [atPath(place.path, refusal)], fits: true };
}

/** Rules out a member of a discriminated union without walking all of the value. */
function hasOtherTag(branch: Branch, value: Json): boolean {
  if (!isJsonObject(value)) return false;
  return [...branch.names].some((name) => {
    const tag = Object.hasOwn(value, name) ? value[name] : null;
    if (tag === null || tag === undefined || isContainer(tag)) return false;
    return branch.field(name).every((field) => {
      if (field.choices.length === 0 || field.admits(tag)) return false;
      return typeof tag !== "string" || !meaningsOf(tag, field.choices).some((meaning) => field.admits(meaning));
    });
  });
}

function repairInside(branch: Branch, value: Json, place: Place): Repaired {
  if (isJsonObject(value)) return repairObject(branch, value, place);
  // JSON text has no -0, so it would not survive being recorded.
  const whole: Repaired = { json: value === 0 ? 0 : value, repairs: [], refusals: [], fits: true };
  if (Array.isArray(value)) {
    whole.json = value.map((item, i) => absorb(whole, repairValue(branch.item(i), item, inside(place, i))));
  }
  return whole;
}

function repairObject(branch: Branch, value: JsonObject, place: Place): Repaired {
  const whole: Repaired = { json: null, repairs: [], refusals: [], fits: true };
  const fields = new Map<string, Json>();
  const senders = new Map<string, string>();
  for (const [key, item] of Object.entries(value)) {
    const at = inside(place, key);
    const [name, rival] = namesFor(branch, key, value);
    if (name === undefined) {
      if (whole.repairs.length < MOST_ISSUES) whole.repairs.push(dropped(at.path, branch));
      continue;
    }
    const earlier = senders.get(name);
    senders.set(name, key);
    if (rival !== undefined)
      whole.refusals.push(atPath(at.path, `could mean ${show(name)} or ${show(rival)}. Use the exact key`));
    if (earlier !== undefined) {
      whole.refusals.push(
        atPath(at.path, `${show(earlier)} and ${show(key)} both mean ${show(name)}. Send only that key`),
      );
    }
    if (name !== key) whole.repairs.push(renamed(at.path, name));
    const repaired = repairValue(branch.field(name), item, at);
    if (item === null && !repaired.fits && branch.names.has(name) && !branch.required.has(name)) {
      whole.repairs.push(omitted(at.path));
    } else fields.set(name, absorb(whole, repaired));
  }
  for (const name of branch.names) {
    if (!fields.has(name) && branch.required.has(name)) whole.fits = false;
    const fallback = place.walk.defaults && name !== "__proto__" ? defaultOf(branch.field(name)) : undefined;
    if (fallback === undefined) continue;
    if (place.walk.defaults === "add" && !fields.has(name)) fields.set(name, structuredClone(fallback));
    if (place.walk.defaults === "drop" && canonicalJson(fields.get(name)) === canonicalJson(fallback))
      fields.delete(name);
  }
  return { ...whole, json: Object.fromEntries(fields) };
}

/** The names that a key may stand for. None means that it is dropped. */
function namesFor(branch: Branch, key: string, value: JsonObject): string[] {
  // Harmless here, but it would replace the prototype of whatever a tool copies the arguments to.
  if (key === "__proto__") return [];
  if (branch.knows(key)) return [key];
  const folded = foldKey(key);
  const alike = [...branch.names].filter((name) => name !== "__proto__" && foldKey(name) === folded);
  if (!branch.takesExtraKeys) return alike;
  // An extra key is valid here, so it is taken for another only if that one is required and missing.
  return alike.some((name) => branch.required.has(name) && !Object.hasOwn(value, name)) ? alike : [key];
}

/** A default counts only if every branch of the field has it, and one admits it. */
function defaultOf(branches: Branch[]): Json | undefined {
  const shared = branches[0]?.parts.filter((part) => branches.every(({ parts }) => parts.includes(part)));
  const fallback = shared?.find((part) => part.default !== undefined)?.default;
  return fallback !== undefined && admits(branches, fallback) ? fallback : undefined;
}

function admits(branches: Branch[], value: Json): boolean {
  return branches.some((branch) => branch.admits(value));
}

function absorb(whole: Repaired, part: Repaired): Json {
  if (whole.repairs.length < MOST_ISSUES) whole.repairs.push(...part.repairs.slice(0, MOST_ISSUES));
  if (whole.refusals.length < MOST_ISSUES) whole.refusals.push(...part.refusals.slice(0, MOST_ISSUES));
  whole.fits &&= part.fits;
  return part.json;
}

function inside({ walk, path, depth }: Place, key: string | number): Place {
  return { walk, path: child(path, key), depth: depth + 1 };
}

function unfit(json: Json): Repaired {
  return { json, repairs: [], refusals: [], fits: false };
}

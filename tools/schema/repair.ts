import { canonicalJson, isJsonObject, isLongNumber, type Json, type JsonObject } from "../../core/base/json.ts";
import { isContainer, Reading } from "./branch.ts";
import type { Guide } from "./guide.ts";
import { child, dropped, line, type Mend, MOST_ISSUES, omitted, renamed, reread, show } from "./report.ts";
import { foldKey, meaningsOf } from "./spelling.ts";

const DEEPEST = 64;
const MOST_STEPS = 300_000;
/** Nested unions can read one object in exponentially many ways, here and in the validator. */
const MOST_VISITS = 1024;

export interface Mended {
  /** Always a fresh copy. */
  json: Json;
  mends: Mend[];
  /** What has two meanings, or passes a limit. */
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
  /** By path. */
  visits: Map<string, number>;
}

interface Place {
  walk: Walk;
  path: string;
  depth: number;
}

class LimitPassed extends Error {}

/** Mends what has one meaning, and leaves what it cannot mend for the validator to describe. */
export function mend(
  guide: Guide,
  raw: Json,
  { defaults, longNumber }: Partial<Pick<Walk, "defaults" | "longNumber">> = {},
): Mended {
  const place = { walk: { guide, defaults, longNumber, steps: 0, visits: new Map() }, path: "", depth: 0 };
  try {
    const isBlank = raw === null || raw === undefined || (typeof raw === "string" && raw.trim() === "");
    const mended = mendValue(guide.root, isBlank ? {} : raw, place);
    if (isBlank) mended.mends.unshift(reread("", raw, {}));
    return mended;
  } catch (error) {
    if (!(error instanceof LimitPassed)) throw error;
    return { ...unfit(null), refusals: [error.message] };
  }
}

function mendValue(readings: Reading[], value: Json, place: Place): Mended {
  checkLimits(value, place);
  const { longNumber } = place.walk;
  if (longNumber && isLongNumber(value) && !admits(readings, value) && admits(readings, Number(value))) {
    return { json: longNumber(value), mends: [], refusals: [], fits: true };
  }
  const tried: (Mended & { reading: Reading })[] = [];
  for (const reading of readings) {
    const asSent = reading.admits(value);
    const meanings = asSent ? [value] : typeof value === "string" ? meaningsOf(value, reading.choices) : [];
    for (const meaning of meanings) {
      if (!reading.admits(meaning) || (readings.length > 1 && hasOtherTag(reading, meaning))) continue;
      const mended = mendInside(reading, meaning, place);
      if (!asSent) mended.mends.unshift(reread(place.path, value, meaning));
      if (mended.fits && mended.mends.length + mended.refusals.length === 0) return mended;
      tried.push({ ...mended, reading });
    }
  }
  return choose(tried, value, place);
}

function checkLimits(value: Json, { path, depth, walk }: Place): void {
  if (depth > DEEPEST) throw new LimitPassed(line(path, `nested more than ${DEEPEST} levels deep`));
  if (typeof value === "number" && !Number.isFinite(value))
    throw new LimitPassed(line(path, "the number is too large"));
  const visits = isContainer(value) ? (walk.visits.get(path) ?? 0) + 1 : 0;
  if (visits > 0) walk.visits.set(path, visits);
  if (++walk.steps > MOST_STEPS || visits > MOST_VISITS) {
    throw new LimitPassed("The arguments are too large or intricate to check. Send less.");
  }
}

function choose(tried: (Mended & { reading: Reading })[], value: Json, place: Place): Mended {
  const { guide } = place.walk;
  const fitting = tried.filter(({ fits }) => fits);
  const [first, ...others] = fitting;
  if (!first) {
    if (tried[0] && tried.length === 1) return tried[0];
    return { ...(isContainer(value) ? mendValue(guide.anything, value, place) : unfit(value)), fits: false };
  }
  const agrees = (other: Mended): boolean => canonicalJson(other.json) === canonicalJson(first.json);
  if (others.every(agrees)) return fitting.find(({ refusals }) => refusals.length > 0) ?? first;

  const validAsSent = fitting.filter(({ mends }) => mends.every((each) => each.dropsKey));
  if (guide.unions === "all" && validAsSent.length > 1 && isJsonObject(value)) {
    return mendObject(
      new Reading([...new Set(validAsSent.flatMap(({ reading }) => reading.parts))], guide),
      value,
      place,
    );
  }
  const forms = isContainer(first.json) ? "" : ` (${[...new Set(fitting.map(({ json }) => show(json)))].join(" or ")})`;
  const refusal = `${show(value)} can be read in more than one way${forms}. Send exactly one of the allowed forms`;
  return { json: first.json, mends: [], refusals: [line(place.path, refusal)], fits: true };
}

/** Rules out a member of a discriminated union without walking all of the value. */
function hasOtherTag(reading: Reading, value: Json): boolean {
  if (!isJsonObject(value)) return false;
  return [...reading.names].some((name) => {
    const tag = Object.hasOwn(value, name) ? value[name] : null;
    if (tag === null || tag === undefined || isContainer(tag)) return false;
    return reading.field(name).every((field) => {
      if (field.choices.length === 0 || field.admits(tag)) return false;
      return typeof tag !== "string" || !meaningsOf(tag, field.choices).some((meaning) => field.admits(meaning));
    });
  });
}

function mendInside(reading: Reading, value: Json, place: Place): Mended {
  if (isJsonObject(value)) return mendObject(reading, value, place);
  // JSON text has no -0, so it would not survive being recorded.
  const whole: Mended = { json: value === 0 ? 0 : value, mends: [], refusals: [], fits: true };
  if (Array.isArray(value)) {
    whole.json = value.map((item, i) => absorb(whole, mendValue(reading.item(i), item, inside(place, i))));
  }
  return whole;
}

function mendObject(reading: Reading, value: JsonObject, place: Place): Mended {
  const whole: Mended = { json: null, mends: [], refusals: [], fits: true };
  const fields = new Map<string, Json>();
  const senders = new Map<string, string>();
  for (const [key, item] of Object.entries(value)) {
    const at = inside(place, key);
    const [name, rival] = namesFor(reading, key, value);
    if (name === undefined) {
      if (whole.mends.length < MOST_ISSUES) whole.mends.push(dropped(at.path, reading));
      continue;
    }
    const earlier = senders.get(name);
    senders.set(name, key);
    if (rival !== undefined)
      whole.refusals.push(line(at.path, `could mean ${show(name)} or ${show(rival)}. Use the exact key`));
    if (earlier !== undefined) {
      whole.refusals.push(
        line(at.path, `${show(earlier)} and ${show(key)} both mean ${show(name)}. Send only that key`),
      );
    }
    if (name !== key) {
      whole.mends.push(renamed(at.path, name));
    }
    const mended = mendValue(reading.field(name), item, at);
    if (item === null && !mended.fits && reading.names.has(name) && !reading.required.has(name)) {
      whole.mends.push(omitted(at.path));
    } else fields.set(name, absorb(whole, mended));
  }
  for (const name of reading.names) {
    if (!fields.has(name) && reading.required.has(name)) whole.fits = false;
    const fallback = place.walk.defaults && name !== "__proto__" ? defaultOf(reading.field(name)) : undefined;
    if (fallback === undefined) continue;
    if (place.walk.defaults === "add" && !fields.has(name)) fields.set(name, structuredClone(fallback));
    if (place.walk.defaults === "drop" && canonicalJson(fields.get(name)) === canonicalJson(fallback))
      fields.delete(name);
  }
  return { ...whole, json: Object.fromEntries(fields) };
}

/** The names that a key may stand for. None means that it is dropped. */
function namesFor(reading: Reading, key: string, value: JsonObject): string[] {
  // Harmless here, but it would replace the prototype of whatever a tool copies the arguments to.
  if (key === "__proto__") return [];
  if (reading.knows(key)) return [key];
  const folded = foldKey(key);
  const alike = [...reading.names].filter((name) => name !== "__proto__" && foldKey(name) === folded);
  if (!reading.takesExtraKeys) return alike;
  // An extra key is valid here, so it is taken for another only if that one is required and missing.
  return alike.some((name) => reading.required.has(name) && !Object.hasOwn(value, name)) ? alike : [key];
}

/** A default counts only if every reading of the field has it, and one admits it. */
function defaultOf(readings: Reading[]): Json | undefined {
  const shared = readings[0]?.parts.filter((part) => readings.every(({ parts }) => parts.includes(part)));
  const fallback = shared?.find((part) => part.default !== undefined)?.default;
  return fallback !== undefined && admits(readings, fallback) ? fallback : undefined;
}

function admits(readings: Reading[], value: Json): boolean {
  return readings.some((reading) => reading.admits(value));
}

function absorb(whole: Mended, part: Mended): Json {
  if (whole.mends.length < MOST_ISSUES) whole.mends.push(...part.mends.slice(0, MOST_ISSUES));
  if (whole.refusals.length < MOST_ISSUES) whole.refusals.push(...part.refusals.slice(0, MOST_ISSUES));
  whole.fits &&= part.fits;
  return part.json;
}

function inside({ walk, path, depth }: Place, key: string | number): Place {
  return { walk, path: child(path, key), depth: depth + 1 };
}

function unfit(json: Json): Mended {
  return { json, mends: [], refusals: [], fits: false };
}

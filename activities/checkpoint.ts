import { type Json, jsonBytes } from "../core/json.ts";
import { SIZES } from "../core/sizes.ts";
import { formatBytes } from "../core/text.ts";
import { toJson } from "../tools/results/index.ts";
import type { Heartbeat } from "./heartbeat.ts";

/** A tool's `checkpoint`. It throws at once on a state that is too large, so that forgetting to await it hides nothing. */
export function checkpointIn(heartbeat: Heartbeat): (state: Json) => Promise<void> {
  return (state) => {
    const checkpoint = toJson(state).json;
    if (jsonBytes(checkpoint) <= SIZES.checkpoint) return heartbeat.save({ checkpoint });
    const size = `${formatBytes(jsonBytes(checkpoint))}, and the limit is ${formatBytes(SIZES.checkpoint)}`;
    throw new Error(`The checkpoint has ${size}. Save a position or a key, and keep the data elsewhere.`);
  };
}

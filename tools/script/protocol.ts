// What passes between a worker and the thread of one script.
import { formatMs } from "../../core/base/time.ts";

export const SCRIPT_LIMITS = {
  memoryBytes: 128 * 1024 * 1024,
  /** For the arguments of the calls that a script makes without a pause. */
  argumentBytes: 16 * 1024 * 1024,
  returnedBytes: 384 * 1024,
  returnedDepth: 64,
  printedBytes: 16 * 1024,
} as const;

export interface ScriptStart {
  code: string;
  now: number;
  /** At least 32 hexadecimal digits. */
  seed: string;
  /** What `Object.keys(tools)` gives. A script may also call the tools that only a search would offer. */
  names: string[];
  timeMs: number;
  maxCalls: number;
}

/** How the script's `index`th call ended. `json` is the result, or else the fields of the error. */
export interface Settlement {
  index: number;
  isOk: boolean;
  json: string;
}

export interface Wanted {
  tool: string;
  /** As JSON text. */
  arguments: string;
  /** How many settlements the script had been given when it made the call. */
  after: number;
  line: number | undefined;
}

/** `returned` is JSON text. After a `limit`, the calls that have not been handed out yet are never made. */
export type Ending =
  { returned: string | undefined; printed: string } | { failed: string; printed: string; limit?: "time" | "other" };

/** The thread's answer to a list of settlements. */
export interface Progress {
  wants: Wanted[];
  end?: Ending;
  /** How long the script has computed in all. */
  usedMs: number;
}

export function outOfTime({ timeMs }: ScriptStart): string {
  return `The script timed out: it may compute for ${formatMs(timeMs)}.`;
}

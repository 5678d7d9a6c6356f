import { InvalidArgumentError, Option } from "commander";
import { upTo } from "../cli/arguments.ts";
import { CONTENDERS, type ContenderName } from "./contenders.ts";

export interface Options {
  peers?: boolean;
  only?: ContenderName[];
  rounds?: number;
  steps?: number;
  conversations?: number;
  rate?: number;
  cpuProf?: string;
  toolSeconds?: number;
}

/** Those that only some jobs take. */
export const JOB_OPTIONS = [
  new Option("--only <contenders>", `some of ${CONTENDERS.join(",")}`).argParser(contenders),
  new Option("--rounds <count>", "how often to measure").argParser(upTo(1000)),
  // A few more would take the AI SDK's history past Temporal's limit of 50 MB.
  new Option("--steps <count>", "tool calls in a turn").argParser(upTo(100)),
  new Option("--conversations <count>", "how many conversations").argParser(upTo(100_000)),
  new Option("--rate <count>", "requests a second that the quota allows").argParser(upTo(1000)),
  new Option("--cpu-prof <folder>", "write CPU profiles of Outlast's worker there"),
  new Option("--tool-seconds <seconds>", "shorten the tool of 10 minutes, and extrapolate").argParser(toolSeconds),
];

/** A job that is given one of these is no longer the job that its targets were set for. */
export const VOID_TARGETS: (keyof Options)[] = ["rounds", "steps", "conversations", "cpuProf"];

/** A shorter call would have too few regular heartbeats to show their pace. */
function toolSeconds(text: string): number {
  const seconds = Number(text);
  if (!(seconds >= 30 && seconds <= 600)) throw new InvalidArgumentError("Give a number from 30 to 600.");
  return seconds;
}

function contenders(list: string): ContenderName[] {
  const names = list.split(",");
  const known = CONTENDERS.filter((name) => names.includes(name));
  if (known.length < new Set(names).size) throw new InvalidArgumentError(`Choose from ${CONTENDERS.join(",")}.`);
  return known;
}

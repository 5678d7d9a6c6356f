import { z } from "zod";
import { ConfigError } from "../../core/base/errors.ts";
import { checkConfig } from "../../core/checks/config.ts";
import { checkOptions, functionOption, optionsObject } from "../../core/checks/options.ts";
import type { Config } from "../../core/define/config.ts";
import { addUsage, NO_USAGE, type Usage } from "../../core/journal/usage.ts";
import type { ConversationExport } from "../../core/wire/export.ts";
import { type Contender, contenderShape, labelOf } from "../contender.ts";
import { REPLAY_VERSION, type ReplayReport } from "./report.ts";

/** Whatever is not named stays as recorded. A `variant` brings today's model, instructions and tools. */
export interface ReplayOptions extends Contender {
  /** Needed for a `variant`. It also gives a model's label its options and price. */
  config?: Config | undefined;
  /** Steps at once. Default 4. */
  concurrency?: number | undefined;
  /** The actor's bearer, for listing the tools of MCP servers with `auth: "actor"`. */
  token?: string | undefined;
  onProgress?: ((progress: { done: number; total: number }) => void) | undefined;
  signal?: AbortSignal | undefined;
}

const replayOptions = optionsObject({
  ...contenderShape,
  config: z.unknown().optional(),
  concurrency: z.int().min(1).max(64).optional(),
  token: z.string().optional(),
  onProgress: functionOption.optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

/**
 * Puts each recorded step to a model, and says where it chooses otherwise. Every step is given the recorded past, with
 * the recorded results, so no tool runs and one difference does not cause the next.
 */
export async function replay(conversation: ConversationExport, options: ReplayOptions = {}): Promise<ReplayReport> {
  checkOptions(replayOptions, options, "replay");
  if (options.config) checkConfig(options.config);
  else if (options.variant !== undefined) throw new ConfigError("A variant is found in the config. Give that too.");
  if (!Array.isArray(conversation?.entries))
    throw new ConfigError("replay takes what a conversation's export() gives.");
  const { workflowId, entries } = conversation;
  if (!entries.some(({ type, origin }) => type === "reply" && !origin))
    throw new ConfigError(`${workflowId} has no step to replay.`);

  const steps = await (await import("./steps.ts")).replaySteps(conversation, options);
  const total = (side: "recorded" | "replayed"): Usage =>
    steps.reduce((sum, step) => addUsage(sum, (step.replayed && step[side]?.usage) || NO_USAGE), NO_USAGE);
  const isNamed = (options.variant ?? options.model ?? options.instructions) !== undefined;
  return {
    version: REPLAY_VERSION,
    workflowId,
    label: isNamed ? labelOf(options) : "the recorded model",
    same: steps.every(({ status }) => status === "same"),
    firstDifference: steps.find(({ status }) => status === "different")?.number,
    steps,
    usage: { recorded: total("recorded"), replayed: total("replayed") },
  };
}

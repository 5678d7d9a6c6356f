import { z } from "zod";
import type { AnyTool, Tool, ToolOptions } from "./tool.ts";

const HANDOFF = z.object({
  reason: z.string().max(2000).optional().describe("Why, in a sentence. The other agent sees the whole conversation."),
});

export interface HandoffToolOptions
  extends Pick<ToolOptions<typeof HANDOFF, unknown>, "check" | "needsApproval" | "requestTimeout"> {
  /** Tells the model when to hand over. Default: only the agent's name. */
  description?: string;
}

/** A tool that gives the conversation, with its history, to another agent of the config, for this turn and later ones. */
export function handoffTool<const Name extends string>(
  agent: Name,
  options: HandoffToolOptions = {},
): Tool<typeof HANDOFF> & { handoff: Name } {
  const { description = `Hand the conversation over to the agent "${agent}", which answers from then on.` } = options;
  return { ...options, description, input: HANDOFF, effect: "read", handoff: agent ?? ("" as Name) };
}

/** The names of the agents that these tools hand over to. */
export type HandoffsIn<Tools> = Tools extends unknown
  ? { [Key in keyof Tools]-?: TargetOf<Tools[Key]> }[keyof Tools]
  : never;

type TargetOf<T> = T extends { handoff: infer Name } ? Name : never;

export function handoffTargetOf(tool: AnyTool): string | undefined {
  return (tool as { handoff?: string }).handoff;
}

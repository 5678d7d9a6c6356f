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
export function handoffTool(
  agent: string,
  options: HandoffToolOptions = {},
): Tool<typeof HANDOFF> & { handoff: string } {
  const { description = `Hand the conversation over to the agent "${agent}", which answers from then on.` } = options;
  return { ...options, description, input: HANDOFF, effect: "read", handoff: agent ?? "" };
}

export function handoffTargetOf(tool: AnyTool): string | undefined {
  return (tool as { handoff?: string }).handoff;
}

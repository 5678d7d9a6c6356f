import { TemporalAgent, workflow } from "@temporalio/strands-agents";
import { z } from "zod";
import { DESCRIPTION, INSTRUCTIONS } from "../../task.ts";

const activityOptions = { startToCloseTimeout: "1 minute" } as const;

export async function agent(prompt: string): Promise<string> {
  const inputSchema = z.object({ n: z.number() });
  const result = await new TemporalAgent({
    model: "bedrock",
    systemPrompt: INSTRUCTIONS,
    tools: [workflow.activityAsTool("lookup", { description: DESCRIPTION, inputSchema, activityOptions })],
    activityOptions,
    printer: false,
  }).invoke(prompt);
  return result.toString();
}

import { temporalProvider } from "@temporalio/ai-sdk/workflow";
import { proxyActivities } from "@temporalio/workflow";
import { generateText, isStepCount, tool } from "ai";
import { z } from "zod";
import { DESCRIPTION, INSTRUCTIONS, MODEL, MOST_STEPS } from "../../task.ts";

const { lookup } = proxyActivities<{ lookup(input: { n: number }): Promise<unknown> }>({
  startToCloseTimeout: "1 minute",
});

export async function agent(prompt: string): Promise<string> {
  const { text } = await generateText({
    model: temporalProvider.languageModel(MODEL),
    instructions: INSTRUCTIONS,
    prompt,
    tools: {
      // Only the input is passed on. The second argument of `execute` would put the transcript in history again.
      lookup: tool({
        description: DESCRIPTION,
        inputSchema: z.object({ n: z.number() }),
        execute: (input) => lookup(input),
      }),
    },
    stopWhen: isStepCount(MOST_STEPS),
  });
  return text;
}

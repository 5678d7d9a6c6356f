import { tool } from "ai";
import { bedrock, defineAgent, defineConfig } from "outlast";
import { aiSdkTool } from "outlast/ai-sdk";
import { z } from "zod";

const timeZone = tool({
  description: "The user's time zone.",
  inputSchema: z.object({}),
  outputSchema: z.object({ zone: z.string().max(100) }),
});

const book = tool({
  description: "Book a call with the travel desk.",
  inputSchema: z.object({ time: z.string(), zone: z.string() }),
  needsApproval: true,
  execute: ({ time, zone }) => `Booked for ${time} in ${zone}.`,
});

const travel = defineAgent({
  model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
  instructions: "You book calls with the travel desk, in the user's own time zone.",
  tools: {
    time_zone: aiSdkTool(timeZone, { effect: "read", browser: true }),
    book: aiSdkTool(book, { effect: "once" }),
  },
});

export default defineConfig({ agents: { travel } });

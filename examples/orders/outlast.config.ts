import { activityTool, bedrock, defineAgent, defineConfig } from "outlast";
import { z } from "zod";

export const SHOP_QUEUE = "shop";

const exceptions = defineAgent({
  model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
  instructions:
    "An order cannot be shipped as it is. Find a close substitute that is in stock, and give the customer " +
    "a small voucher for the trouble. If there is no substitute, put the order on hold.",
  tools: {
    count_stock: activityTool({
      description: "How many of an item are in stock.",
      input: z.object({ item: z.string() }),
      effect: "read",
      activity: "countStock",
      taskQueue: SHOP_QUEUE,
    }),
    issue_voucher: activityTool({
      description: "Give the customer a voucher.",
      input: z.object({ cents: z.int().min(1).max(1000) }),
      effect: "once",
      activity: "issueVoucher",
      taskQueue: SHOP_QUEUE,
    }),
  },
  output: z.object({
    action: z.enum(["substitute", "hold"]),
    item: z.string().describe("The item to ship, or the one that was ordered."),
    reason: z.string(),
  }),
});

export default defineConfig({ agents: { exceptions } });

import { fileURLToPath } from "node:url";
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { AiSdkPlugin } from "@temporalio/ai-sdk";
import * as sdk from "@temporalio/worker";
import { serve } from "../../serve.ts";
import { record } from "../../task.ts";

const modelProvider = createAmazonBedrock({ baseURL: process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME });

await serve(sdk, {
  workflowsPath: fileURLToPath(new URL("workflows.ts", import.meta.url)),
  activities: { lookup: async (input: { n: number }) => record(input) },
  plugins: [new AiSdkPlugin({ modelProvider })],
});

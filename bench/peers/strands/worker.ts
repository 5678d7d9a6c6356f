import { fileURLToPath } from "node:url";
import { BedrockModel } from "@strands-agents/sdk/models/bedrock";
import { StrandsPlugin } from "@temporalio/strands-agents";
import * as sdk from "@temporalio/worker";
import { serve } from "../../serve.ts";
import { MODEL, record } from "../../task.ts";

const clientConfig = { endpoint: process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME };

await serve(sdk, {
  workflowsPath: fileURLToPath(new URL("workflows.ts", import.meta.url)),
  activities: { lookup: async (input: { n: number }) => record(input) },
  plugins: [new StrandsPlugin({ models: { bedrock: () => new BedrockModel({ modelId: MODEL, clientConfig }) } })],
});

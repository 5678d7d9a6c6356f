import { bedrock, codeTool, defineConfig, defineTool } from "outlast";
import { z } from "zod";

export function configFor(env) {
  const refund = defineTool({
    description: "Refunds.",
    input: z.object({ id: z.number(), ref: z.string() }),
    effect: "once",
    heartbeatTimeout: "2s",
    run: ({ id }, { signal }) => fetch(`${env.POINTS_URL}/refund:${id}`, { signal }).then(() => ({ id })),
  });
  const model = bedrock("us.amazon.nova-pro-v1:0", { endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME });
  return defineConfig({ rolloverEvents: 100, agents: { agent: { model, tools: { refund, run_code: codeTool() } } } });
}

export default configFor(process.env);

import { bedrock, defineConfig, defineTool } from "outlast";
import { z } from "zod";

export function configFor(env) {
  const reach = (point, signal) => fetch(`${env.POINTS_URL}/${encodeURIComponent(point)}`, { signal });

  /** A worker that joins the turn runs this again, and must find the same time. */
  const tools = ({ schedule }) => ({
    work: defineTool({
      description: "Work.",
      input: z.object({ n: z.number() }),
      effect: "idempotent",
      heartbeatTimeout: "3s",
      retry: { delay: "10ms" },
      async run({ n }, { signal }) {
        await reach(`work ${n}`, signal);
        return `${n} for ${schedule.scheduledAt}`;
      },
    }),
  });

  return defineConfig({
    rolloverEvents: 40,
    agents: {
      agent: {
        model: bedrock("us.amazon.nova-pro-v1:0", {
          endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME,
          retry: { delay: "10ms" },
        }),
        tools,
        async onResult({ answer }, { idempotencyKey, signal }) {
          await reach(`key ${idempotencyKey}`, signal);
          await reach(`result ${answer?.text}`, signal);
        },
      },
    },
  });
}

export default configFor(process.env);

import { agentTool, bedrock, defineConfig, defineTool } from "outlast";
import { z } from "zod";

export function configFor(env) {
  const reach = (point) => fetch(`${env.POINTS_URL}/${encodeURIComponent(point)}`);
  const model = bedrock("us.amazon.nova-pro-v1:0", { endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME });
  const noInput = { description: "A tool.", input: z.object({}) };

  const publish = defineTool({
    ...noInput,
    effect: "once",
    needsApproval: true,
    run: () => reach("published").then(() => "published"),
  });

  const crawl = (label) =>
    defineTool({
      ...noInput,
      effect: "idempotent",
      retry: { delay: "10ms" },
      async run(_, { checkpoint, lastCheckpoint = 0 }) {
        for (let page = lastCheckpoint + 1; page <= 4; page++) {
          await reach(`${label} page ${page}`);
          await checkpoint(page);
        }
        return "crawled";
      },
    });

  const tools = {
    editor: agentTool({ model, tools: { publish } }),
    reader: agentTool({ model, tools: { crawl: crawl("reader") } }),
    archive: { ...crawl("archive"), background: { after: "100ms" } },
    sign: defineTool({ ...noInput, effect: "once" }),
  };

  return defineConfig({
    agents: { agent: { model, tools } },
    // It comes round once in 28 years, so only a trigger starts a run.
    schedules: {
      morning: {
        agent: "agent",
        cron: "0 7 29 2 +MON",
        message: "Digest",
        onResult: ({ answer }) => reach(`delivered ${answer?.text}`),
      },
    },
    rolloverEvents: 40,
    idleRollover: "0s",
  });
}

export default configFor(process.env);

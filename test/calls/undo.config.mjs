import { bedrock, defineConfig, defineTool, wakeTool } from "outlast";
import { z } from "zod";

export function configFor(env) {
  const reach = (point, signal) => fetch(`${env.POINTS_URL}/${point}`, { signal });
  const book = defineTool({
    description: "Books.",
    input: z.object({ id: z.string() }),
    effect: "once",
    heartbeatTimeout: env.HEARTBEAT,
    run: ({ id }) => ({ ref: id }),
    undo: (_, { ref }, { signal }) => reach(`undo:${ref}`, signal),
  });
  const model = bedrock("us.amazon.nova-pro-v1:0", { endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME });
  return defineConfig({ agents: { agent: { model, tools: { book, remind: wakeTool() } } } });
}

export default configFor(process.env);

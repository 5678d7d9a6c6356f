import { bedrock, defineConfig, defineTool } from "outlast";
import { z } from "zod";

export function configFor(env) {
  const reach = (point, signal) => fetch(`${env.POINTS_URL}/${point}`, { signal });

  /** `check` runs before the mark and `run` after it. */
  const toolWith = (effect, name = effect) =>
    defineTool({
      description: `A tool whose effect is ${effect}.`,
      input: z.object({ id: z.string() }),
      effect,
      heartbeatTimeout: env.HEARTBEAT,
      retry: { delay: "10ms" },
      check: async ({ id }) => void (await reach(`${id}:${name}:before`)),
      async run({ id }, { signal }) {
        await reach(`${id}:${name}:effect`, signal);
        return `${name} done`;
      },
    });

  return defineConfig({
    agents: {
      agent: {
        model: bedrock("us.amazon.nova-pro-v1:0", {
          endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME,
          retry: { delay: "10ms" },
        }),
        tools: {
          first: toolWith("once", "first"),
          read: toolWith("read"),
          idempotent: toolWith("idempotent"),
          once: toolWith("once"),
        },
      },
    },
  });
}

export default configFor(process.env);

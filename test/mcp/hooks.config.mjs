import { bedrock, defineConfig, defineTool } from "outlast";

export function configFor(env) {
  const point = (name) => fetch(`${env.POINTS_URL}/${name}`);
  const hidden = (name) =>
    defineTool({
      description: name,
      input: { type: "object" },
      effect: "once",
      hidden: true,
      heartbeatTimeout: "3s",
      run: async () => void (await point(name)),
    });

  return defineConfig({
    agents: {
      agent: {
        model: bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", {
          endpoint: env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME,
        }),
        tools: { first: hidden("first"), second: hidden("second"), third: hidden("third") },
        async afterTurn({ call }) {
          await call("first");
          const status = await call("second").catch((error) => error.status);
          await call("third", { status });
        },
      },
    },
  });
}

export default configFor(process.env);

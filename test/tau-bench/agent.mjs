// The airline agent of τ-bench, on default settings. Its tools ask the test's server for what the recording has.
import { readFileSync } from "node:fs";
import { bedrock, defineConfig, defineTool, ToolError } from "outlast";

export const WRITES = /^(book|cancel|update|send|transfer)_/;

export function configFor({ AIRLINE_URL, AIRLINE_TOOLS, AIRLINE_POLICY, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: endpoint }) {
  const ask = async (action, { actor }) => (await fetch(`${AIRLINE_URL}/${action}/${actor.id}`)).json();
  const toolOf = ({ name, description, parameters }) =>
    defineTool({
      description,
      input: parameters,
      effect: "read",
      async run(_, context) {
        const { result } = await ask("run", context);
        if (result.startsWith("Error: ")) throw new ToolError(result);
        return result;
      },
      ...(WRITES.test(name) && { effect: "once", reconcile: (_, context) => ask("look", context) }),
    });
  const tools = Object.fromEntries(JSON.parse(readFileSync(AIRLINE_TOOLS, "utf8")).map((t) => [t.name, toolOf(t)]));
  const model = bedrock("us.anthropic.claude-sonnet-4-5-20250929-v1:0", { endpoint });
  return defineConfig({ agents: { airline: { model, instructions: AIRLINE_POLICY, tools } } });
}

export default process.env.AIRLINE_URL && configFor(process.env);

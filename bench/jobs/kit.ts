import { bedrock, defineAgent, defineTool } from "outlast";
import { testAgent } from "outlast/testing";
import { z } from "zod";
import { now } from "../clock.ts";
import { type Figure, median } from "../figures.ts";
import { MODEL } from "../task.ts";

const TESTS = 30;

const look_up = defineTool({ description: "Look up.", input: z.object({}), effect: "read", run: () => "Found." });
const agent = defineAgent({ model: bedrock(MODEL), tools: { look_up } });

export async function kit(): Promise<Figure[]> {
  const times: number[] = [];
  while (times.length <= TESTS) {
    const start = now();
    await testAgent(agent, { script: [{ calls: [{ tool: "look_up" }] }, "Done."] }, (chat) => chat.ask("Look."));
    times.push(now() - start);
  }
  const [first = 0, ...rest] = times;
  return [
    { name: "The first test, which starts the server", value: first / 1000, unit: "s" },
    { name: `The next ${TESTS} tests, median`, value: median(rest), unit: "ms", atMost: 500 },
    { name: "The slowest of them", value: Math.max(...rest), unit: "ms", atMost: 500 },
  ];
}

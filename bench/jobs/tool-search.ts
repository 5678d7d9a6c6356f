import { type Agent, bedrock, defineConfig } from "outlast";
import { type MockRequest, startMockModel } from "outlast/testing";
import { createWorker } from "outlast/worker";
import { hasBfcl, readBfcl, recallOf } from "../../test/search/bfcl.ts";
import { manyTools } from "../../test/search/many.ts";
import { rankingOf } from "../../tools/search/ranking.ts";
import { now } from "../clock.ts";
import { type Figure, median, quantile } from "../figures.ts";
import { withStage } from "../stage.ts";
import { MODEL } from "../task.ts";

const [TOOLS, TURNS] = [2000, 20];
const SETS = ["multiple", "parallel_multiple", "live_simple"];

export async function toolSearch(): Promise<Figure[]> {
  return [...(hasBfcl ? await quality() : []), ...(await conversations())];
}

/** Recall on each set's own tools, and the time of a search among all of them, filled up to 2,000. */
async function quality(): Promise<Figure[]> {
  const sets = SETS.map(readBfcl);
  const figures: Figure[] = [];
  for (const [index, { tools, questions }] of sets.entries()) {
    const name = `Recall in the first 8, BFCL ${SETS[index]}, ${tools.length} tools`;
    figures.push({
      name,
      value: recallOf(await rankingOf(tools), questions),
      unit: "%",
      ...(index === 0 && { atLeast: 98.5 }),
    });
  }
  const made = Object.entries(manyTools(TOOLS)).map(([name, { description, input }]) => ({
    name,
    description,
    schema: input as never,
  }));
  const byName = new Map([...sets.flatMap(({ tools }) => tools), ...made].map((tool) => [tool.name, tool]));
  const start = now();
  const rank = await rankingOf([...byName.values()].slice(0, TOOLS));
  const indexing = now() - start;
  const times = sets
    .flatMap(({ questions }) => questions)
    .map(({ text }) => {
      const before = now();
      rank(text);
      return now() - before;
    });
  return [
    ...figures,
    { name: "Indexing 2,000 tools", value: indexing, unit: "ms" },
    { name: "A search among 2,000 tools, median", value: median(times), unit: "ms", atMost: 20 },
    { name: "The same, 99th percentile", value: quantile(times, 0.99), unit: "ms", atMost: 20 },
  ];
}

/** Each turn searches for another tool, and calls the first that it finds. */
async function conversations(): Promise<Figure[]> {
  const mock = await startMockModel(({ step, text, results }: MockRequest) => {
    if (step === 0) return { calls: [{ tool: "outlast_find_tools", input: { query: text } }] };
    const [, name] = /"name":"(\w+)"/.exec(JSON.stringify(results)) ?? [];
    return step === 1 && name ? { calls: [{ tool: name }] } : "Done.";
  });
  const credentials = { accessKeyId: "mock", secretAccessKey: "mock" };
  const model = bedrock(MODEL, { endpoint: mock.url, region: "us-east-1", credentials });
  const tools = manyTools(TOOLS);
  const agents: Record<string, Agent> = { listed: { model, tools }, "from-a-function": { model, tools: () => tools } };
  const wanted = Object.keys(tools)
    .filter((_, index) => index % 97 === 0)
    .slice(0, TURNS);

  return withStage({}, async (stage) => {
    const settings = { address: stage.address, taskQueue: "tool-search", storage: "" };
    const worker = await createWorker({ ...settings, config: defineConfig({ agents }) });
    void worker.run();
    try {
      const client = await stage.clientFor(settings.taskQueue);
      const figures: Figure[] = [];
      for (const contender of Object.keys(agents)) {
        const [chat, from, times] = [client.conversation(contender, "bench"), mock.requests.length, [] as number[]];
        for (const name of wanted) {
          const start = now();
          const { calls } = await chat.ask(name.replaceAll("_", " "));
          if (calls[1]?.tool !== name) throw new Error(`The search did not put ${name} first.`);
          times.push(now() - start);
        }
        const sizes = mock.requests.slice(from).map(({ bytes }) => bytes / 1000);
        const history = (await stage.runSizes(chat.workflowId)).reduce((sum, size) => sum + size) / 1000;
        figures.push(
          { name: "First request, 2,000 tools", contender, value: sizes[0] ?? Number.NaN, unit: "KB", atMost: 32 },
          { name: `Largest request in ${TURNS} turns`, contender, value: Math.max(...sizes), unit: "KB" },
          { name: "History for a turn that searches and calls", contender, value: history / TURNS, unit: "KB" },
          { name: "Such a turn, median", contender, value: median(times), unit: "ms" },
        );
      }
      return figures;
    } finally {
      await worker.shutdown();
    }
  }).finally(() => mock.close());
}

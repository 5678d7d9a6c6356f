import { startDevServer } from "outlast/testing";
import { type Flood, runFloods } from "../../test/limits/run-floods.ts";
import { type Figure, median } from "../figures.ts";

const ROUNDS = 5;

/** How soon oversized input is refused, each round in a new process with a heap of 256 MB. */
export async function refusals(): Promise<Figure[]> {
  const server = await startDevServer();
  const floods: Flood[] = [];
  try {
    for (let round = 0; round < ROUNDS; round++) floods.push(...(await runFloods(server.address)));
  } finally {
    await server.stop();
  }
  const missed = floods.find(({ said, expected }) => !said.includes(expected));
  if (missed) throw new Error(`Wrong answer to ${missed.name}: ${missed.said}`);
  return [...new Set(floods.map(({ name }) => name))].map((name) => {
    const times = floods.filter((flood) => flood.name === name).map(({ ms }) => ms);
    const range: Figure["range"] = [Math.min(...times), Math.max(...times)];
    return { name: `Refusing ${name}`, value: median(times), range, unit: "ms", atMost: 100 };
  });
}

import { expect } from "vitest";
import { calls, obedient } from "../../mcp/support.ts";
import { manyTools } from "../../search/many.ts";
import { record } from "../recorder.ts";

record(
  "tool-search",
  { agent: { tools: manyTools(60), toolSearch: true }, model: obedient },
  async ({ chat, mock }) => {
    const names = Object.keys(manyTools(60));
    const find = (index: number): [string, unknown] => [
      "outlast_find_tools",
      { query: names.slice(index * 8, index * 8 + 8).join(" ") },
    ];
    await chat.ask(calls("assign_sales_shipment", "no_such_tool", find(0)));
    await chat.ask(calls(...[1, 2, 3, 4, 5].map(find)));
    expect(mock.requests.at(-1)?.tools).toHaveLength(41);
    await chat.end();
    return [chat];
  },
);

import { z } from "zod";
import { COUNTS } from "../../core/base/sizes.ts";
import { clip } from "../../core/base/text.ts";
import { type AnyTool, defineTool } from "../../core/define/tool.ts";
import type { Catalogue } from "./catalogue.ts";

const QUERY = z.object({
  query: z
    .string()
    .regex(/\S/)
    .describe('What the tool must do, in a few words, such as "refund an order". Or the names of tools.'),
});

/** It names no tool and no count, so it is the same in every request, and the provider can cache it. */
const DESCRIPTION =
  "You have more tools than you see. Search them before you say that you cannot do something. " +
  `A search adds up to ${COUNTS.searchResults} tools to yours, and you can call them in your next reply. ` +
  "It matches words, so make one search for each need.";
const NONE = "No tool matches. Try other words, or another language, such as English.";
/** The model gets each tool's whole description with its schema. */
const SUMMARY_LENGTH = 160;

/** The built-in tool with which a model searches. The workflow reads the names in its result, and offers those tools. */
export function findToolsTool(catalogue?: () => Promise<Catalogue>): AnyTool {
  return defineTool({
    description: DESCRIPTION,
    input: QUERY,
    effect: "read",
    async run({ query }) {
      const found = (await (await catalogue?.())?.search(query, COUNTS.searchResults)) ?? [];
      const tools = found.map(({ name, description, returns }) => ({
        name,
        description: clip(description, SUMMARY_LENGTH),
        returns,
      }));
      return tools.length > 0 ? { tools } : { tools, note: NONE };
    },
  });
}

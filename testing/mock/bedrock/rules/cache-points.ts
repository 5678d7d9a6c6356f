import { Refusal, refuse } from "../../wire-error.ts";
import { refuseAsModel } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Block, Converse } from "../shape.ts";

export function checkCachePoints({ toolConfig, system = [], messages }: Converse, family: Family): void {
  const lists: [string, Block[]][] = [
    ["toolConfig/tools", toolConfig?.tools ?? []],
    ["system", system],
    ...messages.map(({ content }, n): [string, Block[]] => [`messages/${n}/content`, content]),
  ];
  const ttls: string[] = [];
  for (const [path, blocks] of lists) {
    for (const [m, { cachePoint }] of blocks.entries()) {
      if (!cachePoint) continue;
      ttls.push(cachePoint.ttl ?? "5m");
      if (family.cacheMinimum === undefined) {
        throw new Refusal(403, "You invoked an unsupported model or your request did not allow prompt caching.");
      }
      const before = blocks[m - 1];
      if (!before || before.cachePoint || before.document || before.video) {
        refuse("There is nothing available to cache. Please remove the invalid cache point and try again.");
      }
      if (!family.cachesTools && (path === "toolConfig/tools" || before.toolUse || before.toolResult)) {
        refuseAsModel(
          `Malformed input request: #/${path}/${m}: extraneous key [cachePoint] is not permitted, please reformat your input and try again.`,
        );
      }
      if (before.reasoningContent) refuse("Cache point cannot be inserted after reasoning block.");
    }
  }
  if (ttls.length > 4) refuse(`A maximum of 4 blocks with cache_control may be provided. Found ${ttls.length}.`);
  if (ttls.includes("5m") && ttls.lastIndexOf("1h") > ttls.indexOf("5m")) {
    refuseAsModel("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.");
  }
}

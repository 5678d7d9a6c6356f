import type { Family } from "../families.ts";
import type { Converse } from "../shape.ts";
import { checkCachePoints } from "./cache-points.ts";
import { checkMedia } from "./media.ts";
import { checkMessages } from "./messages.ts";
import { checkReasoning } from "./reasoning.ts";
import { checkSampling } from "./sampling.ts";
import { checkStructuredOutput } from "./structured-output.ts";
import { checkToolConfig } from "./tool-config.ts";
import { checkToolHistory } from "./tool-history.ts";

/** Throws a Refusal for the first rule that a well-shaped request breaks. The real order is not known. */
export function checkRules(body: Converse, family: Family, streaming: boolean): void {
  checkToolConfig(body, family, streaming);
  checkMessages(body, family);
  checkToolHistory(body, family);
  checkMedia(body, family);
  checkCachePoints(body, family);
  checkReasoning(body, family);
  checkSampling(body, family);
  checkStructuredOutput(body, family);
}

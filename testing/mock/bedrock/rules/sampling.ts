import { refuse } from "../../wire-error.ts";
import { refuseAsModel, refuseField } from "../errors.ts";
import type { Family } from "../families.ts";
import type { Converse } from "../shape.ts";

export function checkSampling({ inferenceConfig = {} }: Converse, family: Family): void {
  const { maxTokens = 0, temperature, topP } = inferenceConfig;
  if (maxTokens > family.maxTokens) {
    refuse(`The maximum tokens you requested exceeds the model limit of ${family.maxTokens}.`);
  }
  if (temperature === undefined) return;
  if (family.sampling === "none") {
    if (family.claude) refuseAsModel("`temperature` is deprecated for this model.");
    refuseField("temperature");
  }
  if (family.sampling === "either" && topP !== undefined) {
    refuseAsModel("`temperature` and `top_p` cannot both be specified for this model. Please use only one.");
  }
}

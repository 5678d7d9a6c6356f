import type { Contender } from "../evals/contender.ts";
import { readText } from "../evals/text.ts";

/** `instructions` is a file here. */
export interface ContenderOptions {
  variant?: string;
  model?: string;
  instructions?: string;
}

export async function contenderOf({ variant, model, instructions }: ContenderOptions): Promise<Contender> {
  return { variant, model, instructions: instructions && (await readText(instructions)).trim() };
}

import type { ModelNews } from "./model.ts";
import { INSTRUCTIONS, RESULT_BYTES } from "./task.ts";

/** Throws unless the model saw the whole job done. Returns the size of the last request. */
export function verify(turn: { name: string; text: string; answer: string }, steps: number, news: ModelNews[]): number {
  const own = news.filter((each) => each.type !== "ready" && each.text === turn.text);
  const requests = own.filter(({ type }) => type === "asked").length;
  const { records = [], bytes = 0, system = "" } = own.find((each) => each.type === "finished") ?? {};
  const least = steps * RESULT_BYTES;
  const problem = [
    turn.answer.trim() !== "Done." && `it answered ${JSON.stringify(turn.answer)}`,
    !system.includes(INSTRUCTIONS) && "it did not send the instructions",
    requests !== steps + 1 && `it asked the model ${requests} times, not ${steps + 1}`,
    (records.length !== steps || records.some((n, index) => n !== index + 1)) &&
      `its last request held the records [${records}], not 1 to ${steps}`,
    (bytes < least || bytes > least * 1.1 + 2000) && `its last request was ${bytes} bytes, for ${least} of results`,
  ].find(Boolean);
  if (problem) throw new Error(`${turn.name} did not do the job: ${problem}.`);
  return bytes;
}

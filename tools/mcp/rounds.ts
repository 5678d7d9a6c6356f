// One attempt's part of a call. A server may answer with its result, with questions for the user, or with a task.
import { setTimeout as delay } from "node:timers/promises";
import { type JsonObject, jsonBytes } from "../../core/base/json.ts";
import { formatBytes } from "../../core/base/text.ts";
import { checkpointOf, MOST_ROUNDS, type Paused } from "../../core/wire/paused.ts";
import { Pause, UnprovenFailure } from "../call.ts";
import { elicitationsIn } from "./elicit.ts";
import { type Exchange, followTask } from "./task.ts";

const STATE_BYTES = 64 * 1024;
/** A server that asks nothing, and only wants the call again, is given this long. */
const AGAIN_MS = 250;

/** The server's result, or the pause from which the workflow goes on. */
export async function callInRounds(exchange: Exchange): Promise<JsonObject | Pause> {
  const { call, asker, server, signal } = exchange;
  const fail = (problem: string): Error => new UnprovenFailure(`MCP server "${server}": ${problem}`);
  let paused: Paused = call.task.resume ?? { rounds: 0 };
  if (paused.task) return followTask(exchange, paused);
  for (;;) {
    if (paused.startsOver && Object.values(paused.replies ?? {}).some(({ action }) => action !== "accept"))
      throw fail("It needs the user to open a link first, and the user has not agreed to.");
    const answer = await exchange.send(paused);
    if (answer.type === "result") return answer.result;
    if (answer.type === "task") {
      const startedAt = Date.now();
      const dueAt = startedAt + (call.spec.taskMs ?? call.spec.timeoutMs);
      paused = { rounds: paused.rounds, task: { id: answer.id, session: answer.session, startedAt, dueAt } };
      await call.checkpoint(checkpointOf(paused));
      // No other worker can reach this worker's program.
      return exchange.isProgram ? followTask(exchange, paused) : new Pause(paused);
    }

    const { inputRequests, state, startsOver } = answer;
    const requests = elicitationsIn(inputRequests);
    if (!requests) throw fail("It asks for sampling or roots, which Outlast does not offer.");
    if (paused.rounds >= MOST_ROUNDS) throw fail(`It still asks for input after ${MOST_ROUNDS} rounds.`);
    if (jsonBytes([state ?? "", Object.keys(requests)]) > STATE_BYTES)
      throw fail(`Its requestState has over ${formatBytes(STATE_BYTES)}.`);
    paused = { ...asker.sort(requests), rounds: paused.rounds + 1, state, startsOver };
    if (paused.questions) return new Pause(paused);
    if (Object.keys(requests).length === 0) await delay(AGAIN_MS, undefined, { signal });
  }
}

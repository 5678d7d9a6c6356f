import { activityInfo } from "@temporalio/activity";
import type { Json } from "../../core/base/json.ts";
import type { GenerateContext } from "../../core/define/model.ts";
import type { Frame, ModelTask } from "../../core/wire/model.ts";
import type { LiveChannel } from "../../stores/index.ts";
import type { Heartbeat } from "../heartbeat.ts";
import { currentRun } from "../workflow.ts";

/** Each heartbeat repeats this much, so a follower that missed some is not lost. More would slow the server. */
const TAIL_LENGTH = 4096;

/** Sends a reply's deltas to followers: each at once over Redis, and the tail of them all in heartbeat details. */
export function liveText(task: ModelTask, heartbeat: Heartbeat, live?: LiveChannel): GenerateContext["onDelta"] {
  const { workflowId } = currentRun();
  const { attempt } = activityInfo();
  const { turn, step, round } = task;
  let tail: Frame = { at: task.at.seq, turn, step, round, attempt, text: [0, ""], reasoning: [0, ""] };

  const send = (frame: Frame): void => {
    live?.publish(workflowId, frame as Frame & Json);
    heartbeat.update({ frame: tail }, { soon: !live?.up });
  };

  return (kind, text) => {
    if (!text) return;
    const [offset, held] = tail[kind];
    const dropped = Math.max(0, held.length + text.length - TAIL_LENGTH);
    tail = { ...tail, [kind]: [offset + dropped, (held + text).slice(dropped)] };
    send({ ...tail, text: [0, ""], reasoning: [0, ""], [kind]: [offset + held.length, text] });
  };
}

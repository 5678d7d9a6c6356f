import { clip } from "../../core/base/text.ts";
import type { Heartbeat } from "../heartbeat.ts";

const LENGTH = 500;
/** The least time before each of an attempt's extra heartbeats. Later reports wait for a regular one, and cost nothing. */
const GAPS_MS = [0, 200, 200, 200, 500, 1000, 2000];

/** A tool's `progress`. However often it is called, it adds only a few heartbeats. */
export function progressIn(heartbeat: Heartbeat): (text: string) => void {
  const gaps = [...GAPS_MS];
  let hurriedAfter: number | undefined;
  return (text) => {
    const progress = clip(String(text), LENGTH);
    if (progress === heartbeat.envelope.progress) return;
    heartbeat.update({ progress });
    if (hurriedAfter === heartbeat.beatAt) return;
    hurriedAfter = heartbeat.beatAt;
    heartbeat.hurry(gaps.shift() ?? Infinity);
  };
}

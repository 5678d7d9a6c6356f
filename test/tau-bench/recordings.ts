// The recorded airline conversations of τ-bench, by Yao, Shinn, Razavi and Narasimhan (2024), as turns and steps.
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const folder = new URL("../../../shared/data/tau-bench/", import.meta.url);
export const TOOLS_FILE = fileURLToPath(new URL("tools.json", folder));

export interface Step {
  text?: string;
  call?: { id: string; tool: string; input: unknown };
  result?: string;
}

export interface Recording {
  id: string;
  policy: string;
  turns: { message: string; steps: Step[] }[];
}

export function readRecordings(): Recording[] {
  if (!existsSync(folder)) return [];
  const lines = readFileSync(new URL("conversations.jsonl", folder), "utf8").trim().split("\n");
  return lines.map((line) => recordingOf(JSON.parse(line)));
}

function recordingOf({ task, trial, messages: [system, ...messages] }): Recording {
  const turns: Recording["turns"] = [];
  for (const { role, content, tool_calls: [call] = [] } of messages.map(withoutNulls)) {
    const steps = turns.at(-1)?.steps ?? [];
    if (role === "user") turns.push({ message: content, steps: [] });
    else if (role === "tool") steps.at(-1)!.result = content;
    else steps.push({ text: content, call: call && callOf(call) });
  }
  // A recording stops at the user's goodbye, which has no reply, or at a call's result, which then needs one.
  if (turns.at(-1)!.steps.at(-1)?.call) turns.at(-1)!.steps.push({ text: "The recording ends here." });
  return { id: `${task}-${trial}`, policy: system.content, turns: turns.filter(({ steps }) => steps.length > 0) };
}

const callOf = ({ id, function: { name, arguments: text } }) => ({ id, tool: name, input: JSON.parse(text) });
const withoutNulls = (message: object) => Object.fromEntries(Object.entries(message).filter(([, v]) => v !== null));

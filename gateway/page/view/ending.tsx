import type { ComponentChildren } from "preact";
import type { TurnErrorReason } from "../../../core/turn-error.ts";
import { totalTokens } from "../../../core/usage.ts";
import { callsOf, type Turn } from "../state/thread.ts";
import { lookOfStatus } from "./call-card.tsx";
import { CopyButton } from "./copy-button.tsx";
import { Icon } from "./icon.tsx";

const FAILURES: Partial<Record<string, string>> = {
  step_limit: "The agent reached its limit of steps",
  budget: "The budget is used up",
  blocked: "This was blocked",
  cancelled: "Stopped",
  deadline: "Time ran out",
  model_failed: "The model failed",
  output_limit: "The answer grew too long",
  context_overflow: "This is too long for the model",
  invalid_calls: "The model kept making invalid calls",
  invalid_output: "The answer was not in the required form",
  repeating: "The agent kept repeating itself",
  unknown_agent: "No worker has this agent",
  agent_failed: "The agent could not be prepared",
  hook_failed: "One of the agent's hooks failed",
  terminated: "The conversation was terminated",
} satisfies Record<TurnErrorReason, string>;

/** What stands under a turn that is over: why it failed, if it did, and what it used. */
export function Ending({ turn, temporalUrl }: { turn: Turn; temporalUrl: string | undefined }): ComponentChildren {
  if (!turn.end) return null;
  const { error, usage } = turn.end;
  const answer = error ? "" : turn.parts.findLast((part) => part.kind === "reply")?.text;
  return (
    <>
      {error?.reason === "cancelled" && <p class="note">Stopped.</p>}
      {error && error.reason !== "cancelled" && (
        <div class="failure">
          <Icon name="alert" />
          <div>
            <strong>{failureOf(error.reason)}</strong> <code>{error.reason}</code>
            {error.message !== `${failureOf(error.reason)}.` && <p class="plain">{error.message}</p>}
          </div>
        </div>
      )}
      <footer class="facts">
        {answer && <CopyButton text={answer} label="Copy the answer" />}
        <span>{toolsOf(turn)}</span>
        <span>{totalTokens(usage).toLocaleString("en")} tokens</span>
        {usage.cost !== undefined && <span>cost {costOf(usage.cost)}</span>}
        {temporalUrl && (
          <span>
            <a href={temporalUrl} target="_blank" rel="noreferrer">
              Temporal
              <Icon name="out" />
            </a>
          </span>
        )}
      </footer>
    </>
  );
}

export function failureOf(reason: string): string {
  return FAILURES[reason] ?? "There is no answer";
}

/** A call that did not succeed says so, since the answer's text may claim otherwise. */
function toolsOf(turn: Turn): string {
  const counts = new Map<string, number>();
  for (const { tool, status } of callsOf(turn)) {
    const name = status === "ok" ? tool : `${tool} (${lookOfStatus(status)[0].toLowerCase()})`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts].map(([name, times]) => (times > 1 ? `${name} ×${times}` : name)).join(", ") || "no tools";
}

function costOf(cost: number): string {
  return cost < 0.1 ? cost.toLocaleString("en", { maximumSignificantDigits: 2 }) : cost.toFixed(2);
}

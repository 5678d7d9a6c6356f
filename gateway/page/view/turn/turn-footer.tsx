import type { ComponentChildren } from "preact";
import { isRetryable, type TurnErrorReason } from "../../../../core/journal/turn-error.ts";
import { totalTokens } from "../../../../core/journal/usage.ts";
import type { TurnActions } from "../../hooks/use-turn-actions.ts";
import { callsOf, type Turn } from "../../state/thread.ts";
import { ActionButton } from "../action-button.tsx";
import { CopyButton } from "../copy-button.tsx";
import { Icon } from "../icon.tsx";
import { badgeOfStatus } from "./call-card.tsx";

const FAILURES: Partial<Record<string, string>> = {
  step_limit: "The agent reached its limit of steps",
  budget: "The budget is used up",
  blocked: "This was blocked",
  cancelled: "Stopped",
  deadline: "Time ran out",
  model_failed: "The model failed",
  storage_failed: "Storage is down",
  replace_failed: "The earlier messages could not be replaced",
  missing_file: "An attached file is missing",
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

interface Props {
  turn: Turn;
  actions: TurnActions;
  /** It is the last turn of an open conversation, so it can be retried or answered again. */
  mayGoAgain: boolean;
  temporalUrl: string | undefined;
}

/** The foot of a turn that has ended: why it failed, if it did, what can be done with it, and what it used. */
export function TurnFooter({ turn, actions, mayGoAgain, temporalUrl }: Props): ComponentChildren {
  if (!turn.end) return null;
  const { error, cursor } = turn.end;
  if (turn.isWithdrawn && error?.reason === "cancelled") return <p class="note withdrawn">Withdrawn.</p>;
  const { usage = turn.end.usage } = turn;
  const reply = turn.parts.findLast((part) => part.kind === "reply");
  const replyShowsStop = reply?.cut && reply.text !== "";
  const answer = error && !reply?.cut ? "" : reply?.text;
  const replaces = turn.parts.findLast((part) => part.kind === "message")?.id;
  return (
    <>
      {error?.reason === "cancelled" && !replyShowsStop && <p class="note">Stopped.</p>}
      {error && error.reason !== "cancelled" && (
        <div class="failure">
          <Icon name="alert" />
          <div>
            <strong>{failureOf(error.reason)}</strong> <code>{error.reason}</code>
            {error.message !== `${failureOf(error.reason)}.` && <p class="plain">{error.message}</p>}
            {mayGoAgain && isRetryable(error.reason) && (
              <div class="retry">
                <ActionButton key={cursor} label="Retry" act={() => actions.retry(turn.id)} />
              </div>
            )}
          </div>
        </div>
      )}
      <footer class="facts">
        {answer && <CopyButton text={answer} label="Copy the answer" />}
        {mayGoAgain && replaces !== undefined && (
          <ActionButton
            label="Regenerate"
            icon="redo"
            act={(messageId) => actions.regenerate({ replaces, messageId })}
          />
        )}
        {!turn.isWithdrawn && (
          <ActionButton label="Fork from here" icon="fork" act={(id) => actions.fork(turn.id, id)} />
        )}
        <span>{toolsOf(turn)}</span>
        <span>{`${usage.estimated ? "about " : ""}${totalTokens(usage).toLocaleString("en")} tokens`}</span>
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
    const name = status === "ok" ? tool : `${tool} (${badgeOfStatus(status)[0].toLowerCase()})`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts].map(([name, times]) => (times > 1 ? `${name} ×${times}` : name)).join(", ") || "no tools";
}

function costOf(cost: number): string {
  return cost < 0.1 ? cost.toLocaleString("en", { maximumSignificantDigits: 2 }) : cost.toFixed(2);
}

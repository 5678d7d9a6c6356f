import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { KnownDecision } from "../../../http/schemas.ts";
import { CurrentSession } from "../context.ts";
import { Arguments } from "../exact.tsx";
import { Icon, type IconName } from "../icon.tsx";
import { timeOf } from "../time.ts";

export type Badge = [label: string, icon: IconName, tone: "good" | "bad" | "wary" | "quiet"];

const VERDICTS: Record<KnownDecision["verdict"], Badge> = {
  approved: ["Approved", "check", "good"],
  denied: ["Denied", "cross", "bad"],
  settled: ["Settled as done", "check", "good"],
  resolved: ["Answered", "check", "good"],
  expired: ["Expired", "clock", "wary"],
  cancelled: ["Cancelled", "ban", "quiet"],
};

const UNANSWERED: Partial<Record<KnownDecision["verdict"], string>> = {
  expired: "Nobody answered in time.",
  cancelled: "The request was cancelled.",
};

export function badgeOfDecision({ verdict, happened }: Pick<KnownDecision, "verdict" | "happened">): Badge {
  if (happened === false) return ["Settled as not done", "cross", "bad"];
  return VERDICTS[verdict] ?? [verdict, "alert", "quiet"];
}

/** Who decided what, with any arguments or result that they gave. */
export function DecisionLine({ decision }: { decision: KnownDecision }): ComponentChildren {
  const { verdict, by, reason, input, result, at } = decision;
  const [label, icon, tone] = badgeOfDecision(decision);
  const who = by === useContext(CurrentSession).me.id ? "you" : by;
  return (
    <div class={`decided ${tone}`}>
      <Icon name={icon} />
      <p class="decision" title={timeOf(at, "long")}>
        {UNANSWERED[verdict] ?? `${label} by ${who}${reason ? `: ${reason}` : ""}`}
      </p>
      {input !== undefined && <p class="label">With the arguments changed to</p>}
      {input !== undefined && <Arguments input={input} />}
      {result !== undefined && <p class="label">With the result</p>}
      {result !== undefined && <Arguments input={result} />}
    </div>
  );
}

import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Json } from "../../../../core/base/json.ts";
import type { CallStatus } from "../../../../core/journal/outcome.ts";
import { questionIn, REQUEST_KINDS } from "../../../../core/journal/request.ts";
import { type Call, openRequestsOf } from "../../state/call.ts";
import { Arguments, Exact } from "../exact.tsx";
import { Icon } from "../icon.tsx";
import { type Badge, badgeOfDecision, DecisionLine } from "../request/decision.tsx";
import type { Decide } from "../request/parts.tsx";
import { RequestForm } from "../request/request-form.tsx";

const STATUSES: Partial<Record<string, Badge>> = {
  running: ["Running", "spinner", "quiet"],
  ok: ["Done", "check", "good"],
  error: ["Failed", "alert", "bad"],
  invalid: ["Invalid", "alert", "bad"],
  denied: ["Denied", "ban", "quiet"],
  cancelled: ["Stopped", "ban", "quiet"],
  undone: ["Undone", "undo", "quiet"],
  unknown: ["Outcome unknown", "alert", "wary"],
} satisfies Record<CallStatus | "undone", Badge>;

const PREVIEW_LENGTH = 120;

export function CallCard({ call, decide }: { call: Call; decide: Decide | undefined }): ComponentChildren {
  const [isOpen, setOpen] = useState(false);
  const summary = useRef<HTMLElement>(null);
  const waiting = decide ? openRequestsOf(call) : [];
  const [label, icon, tone] = badgeOf(call, { isWaiting: waiting.length > 0, hasEnded: !decide });
  const isQuestion = call.requests.some(({ request }) => request.kind === "question" && request.agent === undefined);
  const statusText = call.status === "running" ? (call.progress ?? call.failures.at(-1)?.error) : call.error;
  return (
    <div class={`call ${tone}`}>
      <details onToggle={(event) => setOpen(event.currentTarget.open)}>
        {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a control. `toggle` comes a frame late. */}
        <summary ref={summary} onClick={() => setOpen(true)}>
          <Icon name={icon} />
          <span class="tool">
            <Exact text={call.tool} />
          </span>
          <span class="preview">{waiting.length === 0 && !isQuestion && <Exact text={previewOf(call.input)} />}</span>
          <span class="status">{label}</span>
          <Icon name="chevron" />
        </summary>
        {isOpen && <Details call={call} />}
      </details>
      {statusText && waiting.length === 0 && (call.status === "running" || !isOpen) && <p class="news">{statusText}</p>}
      {call.requests.map(
        ({ request, decision }) => decision && <Decided key={request.id} {...{ call, request, decision }} />,
      )}
      {decide &&
        waiting.map((request) => (
          <RequestForm
            key={request.id}
            request={request}
            decide={decide}
            onLeave={() => summary.current?.focus({ preventScroll: true })}
          />
        ))}
    </div>
  );
}

/** A question stays in view with its answer, and so do the arguments of a sub-agent's call, which has no card. */
function Decided({ call, request, decision }: { call: Call } & Required<Call["requests"][number]>): ComponentChildren {
  const isQuestion = request.kind === "question";
  const answer = isQuestion && request.agent === undefined && typeof call.result === "string" ? call.result : undefined;
  return (
    <>
      {isQuestion && (
        <p class="asked plain" dir="auto">
          {questionIn(request).question}
        </p>
      )}
      {request.agent !== undefined && REQUEST_KINDS[request.kind].role && (
        <div class="asked">
          <p class="label">{`${request.agent} calls ${request.tool}`}</p>
          <Arguments input={request.input} />
        </div>
      )}
      <DecisionLine decision={{ ...decision, reason: answer ?? decision.reason }} />
    </>
  );
}

function Details({ call }: { call: Call }): ComponentChildren {
  const { input, failures, result, error, remarks = [] } = call;
  return (
    <div class="details">
      {input !== undefined && (
        <Section title="Arguments">
          <Arguments input={input} />
        </Section>
      )}
      {failures.length > 0 && (
        <Section title="Failed attempts">
          <ol>
            {failures.map(({ attempt, error }) => (
              <li key={attempt} value={attempt}>
                {error}
              </li>
            ))}
          </ol>
        </Section>
      )}
      {result !== undefined && (
        <Section title="Result">
          <pre tabindex={0}>{typeof result === "string" ? result : JSON.stringify(result, null, 2)}</pre>
        </Section>
      )}
      {error !== undefined && (
        <Section title="Error">
          <pre tabindex={0}>{error}</pre>
        </Section>
      )}
      {remarks.length > 0 && <p class="remarks">{remarks.join(" ")}</p>}
    </div>
  );
}

function Section({ title, children }: { title: string; children: ComponentChildren }): ComponentChildren {
  return (
    <div>
      <p class="label">{title}</p>
      {children}
    </div>
  );
}

export function badgeOfStatus(status: string): Badge {
  return STATUSES[status] ?? [status, "alert", "quiet"];
}

function badgeOf(call: Call, { isWaiting, hasEnded }: { isWaiting: boolean; hasEnded: boolean }): Badge {
  const [label, icon, tone] = badgeOfStatus(call.status);
  const failed = call.failures.length;
  if (isWaiting) return ["Waiting", "pause", "wary"];
  const { decision } = call.requests.at(-1) ?? {};
  if (call.status === "denied" && decision?.verdict === "expired") return badgeOfDecision(decision);
  if (call.status === "running") {
    if (hasEnded) return badgeOfStatus("unknown");
    return [failed > 0 ? `Attempt ${failed + 1}` : call.isInBackground ? "In the background" : label, icon, tone];
  }
  if (call.status === "error") return [failed > 1 ? `Failed ${failed} times` : label, icon, tone];
  // The attempt whose outcome is unknown may not have failed.
  if (call.status === "unknown") return [label, icon, tone];
  return [failed > 0 ? `${label} · ${failed} failed attempt${failed === 1 ? "" : "s"}` : label, icon, tone];
}

export function previewOf(input: Json | undefined): string {
  const values = typeof input === "object" && input !== null ? Object.values(input) : [];
  const text = values.map((value) => (typeof value === "string" ? value : JSON.stringify(value))).join(", ");
  return [...text.slice(0, 2 * PREVIEW_LENGTH).replace(/[\t\n\r]+/g, " ")].slice(0, PREVIEW_LENGTH).join("");
}

import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { callsOf, type Part, type Reply, type Turn } from "../state/thread.ts";
import { CallCard, Files } from "./call-card.tsx";
import { Icon } from "./icon.tsx";
import { Markdown } from "./markdown.tsx";
import type { Decide } from "./request-form.tsx";
import { type Retry, TurnFooter } from "./turn-footer.tsx";

interface Props {
  turn: Turn;
  /** Absent once the conversation has ended. */
  decide: Decide | undefined;
  retry: Retry | undefined;
  temporalUrl: string | undefined;
}

export function TurnView({ turn, decide, retry, temporalUrl }: Props): ComponentChildren {
  // Preact skips an element that it has seen before, so a stream costs the same however many turns are above it.
  return useMemo(() => {
    const parts = turn.draft ? [...turn.parts, turn.draft] : turn.parts;
    const isCalling = callsOf(turn).some((call) => call.status === "running" && !call.isInBackground);
    return (
      <article class="turn">
        {parts.map((part, index) => (
          <PartView key={index} part={part} decide={decide} />
        ))}
        {decide && turn.outage && !turn.draft && <Outage outage={turn.outage} />}
        {decide && turn.isRunning && !isCalling && !turn.draft?.text && <Working />}
        <TurnFooter turn={turn} retry={retry} temporalUrl={temporalUrl} />
      </article>
    );
  }, [turn, decide, retry, temporalUrl]);
}

export function Working(): ComponentChildren {
  return (
    <div class="working" role="img" aria-label="Working">
      <span />
      <span />
      <span />
    </div>
  );
}

/** The cause and the model's name are there only for a reader who may see internals. */
function Outage({ outage: { model, error, retryAt } }: { outage: NonNullable<Turn["outage"]> }): ComponentChildren {
  return (
    <div class="caution outage">
      <p>
        Waiting for the model, which is not answering. The next attempt is at{" "}
        {new Date(retryAt).toLocaleTimeString("en")}.
      </p>
      {model !== undefined && <p class="plain">{`${model}: ${error}`}</p>}
    </div>
  );
}

export function Bubble({ text }: { text: string }): ComponentChildren {
  return (
    <div class="bubble">
      <span class="unseen">You: </span>
      <p dir="auto">{text}</p>
    </div>
  );
}

function PartView({ part, decide }: { part: Part; decide: Decide | undefined }): ComponentChildren {
  switch (part.kind) {
    case "message":
      return (
        <div class="message">
          <Bubble text={part.text} />
          <Files files={part.attachments} />
        </div>
      );
    case "reply":
      return <ReplyView reply={part} />;
    case "call":
      return <CallCard call={part} decide={decide} />;
    case "note":
      return <p class={part.isWarning ? "note caution" : "note"}>{part.text}</p>;
  }
}

function ReplyView({ reply: { text, reasoning, cut } }: { reply: Reply }): ComponentChildren {
  if (!text && !reasoning) return null;
  return (
    <div class="reply">
      <span class="unseen">Agent: </span>
      {reasoning && (
        <details class="reasoning">
          <summary>
            Reasoning <Icon name="chevron" />
          </summary>
          <p class="plain">{reasoning}</p>
        </details>
      )}
      {text && <Markdown text={text} />}
      {text && cut && <p class="note">Stopped before the reply was finished.</p>}
    </div>
  );
}

import { type ComponentChildren, Fragment } from "preact";
import { useMemo } from "preact/hooks";
import type { TurnActions } from "../../hooks/use-turn-actions.ts";
import { callsOf, type Part, type Reply, type Turn } from "../../state/thread.ts";
import { SharedFiles } from "../files/shared-files.tsx";
import { Icon } from "../icon.tsx";
import { Markdown } from "../markdown.tsx";
import { CallCard } from "./call-card.tsx";
import { Editable } from "./editable.tsx";
import { ScriptCalls } from "./script-calls.tsx";
import { TurnFooter } from "./turn-footer.tsx";
import { UndoNote } from "./undo-note.tsx";

interface Props {
  turn: Turn;
  /** The agent that has the conversation as the turn begins. Absent if only one agent has spoken. */
  speaker: string | undefined;
  isLast: boolean;
  actions: TurnActions;
  /** The conversation has ended. */
  hasEnded: boolean;
  temporalUrl: string | undefined;
}

export function TurnView({ turn, speaker, isLast, actions, hasEnded, temporalUrl }: Props): ComponentChildren {
  // Preact skips an element that it has seen before, so a stream costs the same however many turns are above it.
  return useMemo(() => {
    const parts = turn.draft ? [...turn.parts, turn.draft] : turn.parts;
    const names = namesAbove(parts, speaker);
    const live = hasEnded ? undefined : actions;
    return (
      <article class="turn">
        {parts.map((part, index) => (
          <Fragment key={index}>
            {names.has(part) && <p class="speaker">{names.get(part)}</p>}
            <PartView part={part} turn={turn} actions={live} />
          </Fragment>
        ))}
        {turn.isRunning && live && <Progress turn={turn} />}
        {turn.isRunning && !live && <p class="note">The conversation ended before this answer was finished.</p>}
        <TurnFooter turn={turn} actions={actions} mayGoAgain={isLast && !hasEnded} temporalUrl={temporalUrl} />
      </article>
    );
  }, [turn, speaker, isLast, actions, hasEnded, temporalUrl]);
}

/** An agent's name goes above the first thing that it says or does, after a message or a handoff. */
function namesAbove(parts: readonly Part[], first: string | undefined): Map<Part, string> {
  const names = new Map<Part, string>();
  let [speaker, isNamed] = [first, false];
  for (const part of first === undefined ? [] : parts) {
    if (part.kind === "handoff") speaker = part.to;
    if (part.kind === "handoff" || part.kind === "message") isNamed = false;
    if (isNamed || !speaker || (part.kind !== "reply" && part.kind !== "call")) continue;
    names.set(part, speaker);
    isNamed = true;
  }
  return names;
}

/** What a running turn waits for. */
function Progress({ turn }: { turn: Turn }): ComponentChildren {
  const { draft, outage, isQueued } = turn;
  const isCalling = callsOf(turn).some((call) => call.status === "running" && !call.isInBackground);
  return (
    <>
      {!draft && outage && <Outage outage={outage} />}
      {!draft && !outage && isQueued && (
        <p class="note">Waiting for the model, which is busy. This goes on by itself.</p>
      )}
      {!isCalling && !draft?.text && <Working />}
    </>
  );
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
  if (!text) return <span class="unseen">You: </span>;
  return (
    <div class="bubble">
      <span class="unseen">You: </span>
      <p dir="auto">{text}</p>
    </div>
  );
}

interface PartProps {
  part: Part;
  turn: Turn;
  /** Absent once the conversation has ended. */
  actions: TurnActions | undefined;
}

function PartView({ part, turn, actions }: PartProps): ComponentChildren {
  switch (part.kind) {
    case "message":
      return (
        <Editable message={part} regenerate={turn.isWithdrawn ? undefined : actions?.regenerate}>
          <Bubble text={part.text} />
          <SharedFiles files={part.attachments} />
        </Editable>
      );
    case "reply":
      return <ReplyView reply={part} isStreaming={part === turn.draft} />;
    case "call": {
      const calls = callsOf(turn);
      if (part.parentCallId !== undefined && calls.some(({ id }) => id === part.parentCallId)) return null;
      const inner = calls.filter(({ parentCallId }) => parentCallId === part.id);
      return (
        <>
          <CallCard call={part} decide={actions?.decide} />
          <ScriptCalls script={part} calls={inner} decide={actions?.decide} />
          <SharedFiles files={[...inner, part].flatMap(({ attachments = [] }) => attachments)} />
        </>
      );
    }
    case "handoff":
      return part.cause !== "edit" && <p class="note">{`${part.to} takes over from ${part.from}.`}</p>;
    case "undo":
      return <UndoNote undo={part} />;
    case "note":
      return <p class={part.isWarning ? "note caution" : "note"}>{part.text}</p>;
  }
}

function ReplyView({ reply, isStreaming }: { reply: Reply; isStreaming: boolean }): ComponentChildren {
  const { text, reasoning, cut } = reply;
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
      {text && <Markdown text={text} isStreaming={isStreaming} />}
      {text && cut && <p class="note">Stopped before the reply was finished.</p>}
    </div>
  );
}

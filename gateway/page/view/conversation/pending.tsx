import type { ComponentChildren } from "preact";
import type { Wakeup } from "../../../../core/wire/wakeup.ts";
import type { RunningCalls } from "../../../http/schemas.ts";
import { useAction } from "../../hooks/use-action.ts";
import { usePolled } from "../../hooks/use-polled.ts";
import type { Api } from "../../net/api.ts";
import { backgroundCallsOf, type Thread } from "../../state/thread.ts";
import { Icon, type IconName } from "../icon.tsx";
import { Problem } from "../problem.tsx";
import { timeOf } from "../time.ts";

interface Props {
  api: Api;
  path: string;
  thread: Thread;
  /** Some turns are not loaded, so the thread may lack a call that still runs or a wake-up that is set. */
  isPartial: boolean;
}

/** What the conversation will do by itself: its calls in the background and its wake-ups, each with a way to stop it. */
export function Pending({ api, path, thread, isPartial }: Props): ComponentChildren {
  const { wakeupEvents: version } = thread;
  const once = { everyMs: Infinity, version: undefined };
  const listed = usePolled<RunningCalls>(api, isPartial ? `${path}/calls` : undefined, once);
  const wakeupsPath = isPartial || version > 0 ? `${path}/wakeups` : undefined;
  const wakeups = usePolled<{ wakeups: Wakeup[] }>(api, wakeupsPath, { ...once, version }).value?.wakeups ?? [];
  const calls = backgroundCallsOf(thread, listed.value?.calls ?? []);
  if (calls.length + wakeups.length === 0) return null;
  return (
    <ul class="pending" aria-label="Still to come">
      {calls.map(({ callId, tool }) => (
        <Row
          key={callId}
          icon="spinner"
          text={`${tool} is running in the background`}
          labels={["Stop", "Stopping…", `Stop ${tool}`]}
          act={() => api.post(`${path}/calls/${encodeURIComponent(callId)}/cancel`, {})}
        />
      ))}
      {wakeups.map(({ id, at, message }) => (
        <Row
          key={id}
          icon="clock"
          text={`Wake-up on ${timeOf(at, "short")}: ${message}`}
          labels={["Cancel", "Cancelling…", `Cancel the wake-up on ${timeOf(at, "short")}`]}
          act={() => api.fetch(`${path}/wakeups/${encodeURIComponent(id)}`, { method: "DELETE" })}
        />
      ))}
    </ul>
  );
}

interface RowProps {
  icon: IconName;
  text: string;
  labels: [idle: string, busy: string, spoken: string];
  act(): Promise<unknown>;
}

function Row({ icon, text, labels: [idle, busy, spoken], act }: RowProps): ComponentChildren {
  const { run, isAsked, problem } = useAction();
  return (
    <li>
      <Icon name={icon} />
      <div>
        <p>{text}</p>
        <Problem text={problem} />
      </div>
      <button
        type="button"
        class="text-button"
        aria-label={isAsked ? undefined : spoken}
        aria-disabled={isAsked}
        onClick={() => run(act)}
      >
        {isAsked ? busy : idle}
      </button>
    </li>
  );
}

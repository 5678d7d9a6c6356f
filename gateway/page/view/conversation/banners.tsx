import type { ComponentChildren } from "preact";
import { linkTo } from "../../hooks/use-route.ts";
import type { ApiError } from "../../net/api.ts";
import { Icon, Logo } from "../icon.tsx";

interface Props {
  agent: string;
  hasEnded: boolean;
  isStalled: boolean;
  problem: ApiError | undefined;
  notice: string | undefined;
}

/** Notices above the message box: a lost connection or worker, a Stop that failed, or the conversation's end. */
export function Banners({ agent, hasEnded, isStalled, problem, notice }: Props): ComponentChildren {
  return (
    <div role="status">
      {problem && (
        <p class="banner">
          <Icon name="spinner" />
          Reconnecting. {problem.message}
        </p>
      )}
      {isStalled && !problem && (
        <p class="banner">
          <Icon name="spinner" />
          Waiting for the agent, which is not responding. It goes on by itself once its worker is back.
        </p>
      )}
      {notice && (
        <p class="banner">
          <Icon name="alert" />
          {notice}
        </p>
      )}
      {hasEnded && (
        <p class="ended">
          This conversation has ended. <a href={linkTo({ agent })}>Start a new one</a>
        </p>
      )}
    </div>
  );
}

export function Welcome({ agent, agents }: { agent: string; agents: readonly string[] }): ComponentChildren {
  return (
    <div class="welcome">
      <Logo />
      <h2>How can I help?</h2>
      <p>Once a message is sent, you can close this page. The answer will be here when you come back.</p>
      {agents.length > 1 && (
        <nav class="agents" aria-label="Agents">
          {agents.map((name) => (
            <a key={name} class="button" href={linkTo({ agent: name })} aria-current={name === agent}>
              {name}
            </a>
          ))}
        </nav>
      )}
    </div>
  );
}

import type { ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import { consentIn, type Elicitation } from "../../../../core/journal/request.ts";
import { noteOpened } from "../../net/sign-in-relay.ts";
import { CurrentSession } from "../context.ts";
import { Exact } from "../exact.tsx";
import { Icon } from "../icon.tsx";
import { Choice, Closing, type FormProps, useAnswering } from "./parts.tsx";

/** A sign-in that a tool needs. The request closes by itself once the user has signed in. */
export function ConsentForm(props: FormProps): ComponentChildren {
  const { request } = props;
  const { server, scopes } = consentIn(request);
  const { storage } = useContext(CurrentSession);
  const answering = useAnswering(props);
  return (
    <>
      <p>
        <strong>Sign in to {server}</strong>
      </p>
      <p>
        The agent needs your permission to use {server} for you, and goes on once you have given it.
        {scopes.length > 0 && (
          <>
            {" It asks for: "}
            <Exact text={scopes.join(", ")} />
          </>
        )}
      </p>
      <div class="choices">
        <OutsideLink url={request.url} label="Sign in" onOpen={(link) => noteOpened(storage, link)} />
        <Choice answering={answering} answer={() => ({ verdict: "denied" })}>
          Decline
        </Choice>
      </div>
      <Closing request={request} answering={answering} />
    </>
  );
}

/** An MCP server sends the user to a page. The whole address is shown first, since the server chose it. */
export function VisitForm(props: FormProps & { asked: Extract<Elicitation, { mode: "url" }> }): ComponentChildren {
  const { server, message, url } = props.asked;
  const answering = useAnswering(props);
  return (
    <>
      <p>
        <strong>{server} asks you to open a page</strong>
      </p>
      <p class="plain" dir="auto">
        {message}
      </p>
      <p class="address">
        <Exact text={webUrlOf(url)?.href ?? url} />
      </p>
      <div class="choices">
        <OutsideLink url={url} label="Open" />
        <Choice answering={answering} answer={() => ({ verdict: "resolved", result: {} })}>
          I have finished
        </Choice>
        <Choice answering={answering} answer={() => ({ verdict: "denied" })}>
          Decline
        </Choice>
      </div>
      <Closing request={props.request} answering={answering} />
    </>
  );
}

interface LinkProps {
  url: string | undefined;
  label: string;
  /** Also called when the link's menu opens, from which the user may open or copy it. */
  onOpen?(url: string): void;
}

/** It names the host that it really leads to, in ASCII, so that no letter passes for another. */
function OutsideLink({ url = "", label, onOpen }: LinkProps): ComponentChildren {
  const target = webUrlOf(url);
  if (!target) return <p class="problem">The link is not a web address, so it cannot be opened.</p>;
  const opened = (): void => onOpen?.(url);
  return (
    <a
      class="button primary"
      href={target.href}
      target="_blank"
      rel="noopener noreferrer"
      onClick={opened}
      onAuxClick={opened}
      onContextMenu={opened}
    >
      {`${label} (${target.host})`}
      <Icon name="out" />
    </a>
  );
}

function webUrlOf(text: string): URL | undefined {
  try {
    const url = new URL(text);
    return /^https?:$/.test(url.protocol) ? url : undefined;
  } catch {
    return undefined;
  }
}

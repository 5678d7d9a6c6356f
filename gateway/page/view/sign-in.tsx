import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { Access } from "../net/session.ts";
import { Logo } from "./icon.tsx";

type Props = Extract<Access, { state: "signed_out" }> & { onToken(token: string): void };

const WORDS: Record<Props["why"], [title: string, advice: string]> = {
  no_token: ["Sign in to chat", "Open this page from the app that you sign in to, or paste an access token."],
  expired: ["Your sign-in has expired", "Sign in again to go on. Your conversations and unsent messages are kept."],
  refused: ["That token was refused", "Open this page from the app that you sign in to, or paste another token."],
};

export function SignIn({ why, problem, onToken }: Props): ComponentChildren {
  const field = useRef<HTMLInputElement>(null);
  const heading = useRef<HTMLHeadingElement>(null);
  const [title, advice] = WORDS[why];
  useEffect(() => {
    document.title = title;
    // Not the field: someone who was typing a message would go on into it, and send that as a token.
    heading.current?.focus();
  }, [title]);
  const submit = (event: Event): void => {
    event.preventDefault();
    onToken((field.current?.value ?? "").trim().replace(/^Bearer\s+/i, ""));
  };
  return (
    <main class="app">
      <div class="welcome">
        <Logo />
        <h1 ref={heading} tabindex={-1}>
          {title}
        </h1>
        <p>{advice}</p>
        {problem && <div class="problem">{problem}</div>}
        <form onSubmit={submit}>
          <input
            ref={field}
            class="field"
            type="password"
            autocomplete="off"
            aria-label="Access token"
            placeholder="Access token"
            required
          />
          <button type="submit" class="button primary">
            Sign in
          </button>
        </form>
      </div>
    </main>
  );
}

export function Starting({ problem }: { problem: string | undefined }): ComponentChildren {
  return (
    <main class="app">
      <div class="welcome" role="status">
        {problem && (
          <>
            <Logo />
            <h1>Connecting…</h1>
            <p>{problem}</p>
          </>
        )}
      </div>
    </main>
  );
}

/// <reference lib="dom" />
import { Chat, useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
} from "ai";
import type { ReactNode } from "react";
import { createRoot } from "react-dom/client";

/** `draft` is the text that the model is writing. It becomes a text part once it is final. */
type Message = UIMessage<{ draft?: { text: string } | null }>;

const AGENT = "/api/agents/travel";

// The chat's id is in the address, so a reload finds the same conversation.
const id = location.hash.slice(1) || crypto.randomUUID();
location.hash = id;

const chat: Chat<Message> = new Chat<Message>({
  id,
  messages: await (await fetch(`${AGENT}/chat/${encodeURIComponent(id)}`)).json(),
  transport: new DefaultChatTransport({ api: `${AGENT}/chat` }),
  sendAutomaticallyWhen: (state) =>
    lastAssistantMessageIsCompleteWithToolCalls(state) || lastAssistantMessageIsCompleteWithApprovalResponses(state),
  onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
    const output = { zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
    if (tool === "time_zone") void chat.addToolOutput({ tool, toolCallId, output });
  },
});

/** `chat.stop()` would only close the stream. This ends the turn, and the stream with it. */
function stop(): void {
  const headers = { "content-type": "application/json" };
  void fetch(`${AGENT}/conversations/${encodeURIComponent(id)}/cancel`, { method: "POST", headers });
}

function Part({ part }: { part: Message["parts"][number] }): ReactNode {
  if (part.type === "text") return <p>{part.text}</p>;
  if (!isToolUIPart(part)) return null;
  const answer = (approved: boolean) => () => chat.addToolApprovalResponse({ id: part.approval?.id ?? "", approved });
  return (
    <div>
      <code>{`${getToolName(part)} ${JSON.stringify(part.input)}: ${part.state}`}</code>
      {part.state === "approval-requested" && (
        <>
          <button type="button" onClick={answer(true)}>
            Approve
          </button>
          <button type="button" onClick={answer(false)}>
            Deny
          </button>
        </>
      )}
    </div>
  );
}

function App(): ReactNode {
  const { messages, sendMessage, regenerate, status, error } = useChat({ chat, resume: true });
  const isBusy = status === "submitted" || status === "streaming";
  return (
    <main>
      {messages.map(({ id, role, parts, metadata }) => (
        <article key={id}>
          <b>{role}</b>
          {parts.map((part, index) => (
            <Part key={index} part={part} />
          ))}
          {metadata?.draft && <p>{metadata.draft.text}</p>}
        </article>
      ))}
      {error && <div role="alert">{error.message}</div>}
      <form action={(form) => void sendMessage({ text: String(form.get("text")) })}>
        <input name="text" aria-label="Message" placeholder="Book a call at nine." required disabled={isBusy} />
        <button type="button" onClick={stop} disabled={!isBusy}>
          Stop
        </button>
        <button type="button" onClick={() => regenerate()} disabled={isBusy || messages.length === 0}>
          Regenerate
        </button>
      </form>
    </main>
  );
}

createRoot(document.getElementById("app") as HTMLElement).render(<App />);

import type { Answer, Client, Conversation } from "../../client/index.ts";
import { TurnError } from "../../core/journal/turn-error.ts";
import { describeRequest, howToAnswer } from "./request-text.ts";
import { note, print, printJson, programName, shellWord } from "./terminal.ts";
import { whileWaiting, workerCheck } from "./waiting.ts";

export interface Asked {
  client: Client;
  chat: Conversation;
  messageId: string;
  json?: boolean | undefined;
}

/** Prints a turn's answer on stdout. Until it comes, stderr says what the turn waits for. */
export async function printAnswer(answering: Promise<Answer>, asked: Asked): Promise<void> {
  const { chat, messageId, json } = asked;
  const { workflowId } = chat;
  const done = new AbortController();
  try {
    const answer = await whileWaiting(answering, explainWait(asked, done.signal));
    for (const warning of answer.warnings ?? []) note(warning, "yellow");
    if (json) printJson({ workflowId, ...answer });
    else if (answer.output === undefined) print(answer.text);
    else printJson(answer.output);
  } catch (error) {
    if (!(error instanceof TurnError)) throw error;
    if (json) printJson({ workflowId, ...error.partial, error: { reason: error.reason, message: error.message } });
    if (error.reason === "model_failed") {
      const retry = `${programName()} retry ${shellWord(workflowId)} ${shellWord(messageId)}`;
      note(`Once the model works, go on with: ${retry}`, "dim");
    }
    throw error;
  } finally {
    done.abort();
  }
}

function explainWait({ client, chat, messageId }: Asked, signal: AbortSignal): () => Promise<void> {
  const checkWorker = workerCheck(client, (text) => note(text, "yellow"));
  const since = Date.now();
  const told = new Set<string>();
  const tell = (key: string, text: string): void => {
    if (!told.has(key)) note(text, "yellow");
    told.add(key);
  };
  const followOutages = async (): Promise<void> => {
    for await (const event of chat.turn(messageId).events({ signal })) {
      // A turn that is joined or retried may have had outages that are over.
      if (event.type !== "model_retrying" || Date.parse(event.retryAt) < since) continue;
      const cause = `${event.model} failed, and the turn will try again: ${event.error}`;
      tell(cause, cause);
    }
  };
  let isFollowing = false;
  return async () => {
    // The message may not have arrived yet, so a follower that fails is replaced at the next check.
    if (!isFollowing) {
      isFollowing = true;
      followOutages().catch(() => {
        isFollowing = false;
      });
    }
    await checkWorker();
    for (const request of await chat.requests()) {
      tell(request.id, `${describeRequest(request)}\n${howToAnswer(chat.workflowId, request)}`);
    }
  };
}

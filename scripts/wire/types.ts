import type {
  JournalPage,
  Memo,
  MessageRef,
  QueuedMessage,
  Signals,
  Start,
  Status,
  TurnStatus,
  Updates,
  WorkflowResult,
} from "../../core/wire/conversation.ts";

/** What a client of any language sends to an Outlast conversation, and gets from it. See docs/reference/wire.md. */
export interface Wire {
  start: Pick<Start, "version" | "agent" | "single">;
  result: WorkflowResult;
  memo: Memo;
  "update.send": Updates["send"];
  "update.decide": Updates["decide"];
  "update.retry": Updates["retry"];
  "signal.send": Signals["send"];
  "signal.cancel": Signals["cancel"];
  "signal.cancelCall": Signals["cancelCall"];
  "signal.end": Signals["end"];
  "query.turn": MessageRef;
  "query.queued": Record<string, never>;
  "query.status": Record<string, never>;
  "query.journal": { after: number; hash?: string };
  "answer.turn": TurnStatus;
  "answer.queued": QueuedMessage[];
  "answer.status": Status;
  "answer.journal": JournalPage;
}

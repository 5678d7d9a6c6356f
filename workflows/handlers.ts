import { defineQuery, defineSignal, defineUpdate, setHandler } from "@temporalio/workflow";
import { START } from "../core/journal/entries.ts";
import type { Queries, Signals, Updates } from "../core/wire/conversation.ts";
import { acceptLateOutcome } from "./calls/unknown.ts";
import { acceptClaimTaken, acceptReport, cancelCall } from "./children/children.ts";
import { FollowerLease } from "./followers.ts";
import { acceptAdoption, checkAdoption } from "./inbox/actor.ts";
import { acceptMessage, cancelMessage, checkMessage, endConversation, receiveMessage } from "./inbox/inbox.ts";
import { transcript } from "./operator/details.ts";
import { contextPage, journalPage, queuedMessages, remains, status, turnStatus } from "./queries.ts";
import { acceptRename, checkRename } from "./rename.ts";
import { acceptTake, checkTake } from "./requests/browser.ts";
import { acceptSignInEnd } from "./requests/consent.ts";
import { acceptDecision, checkDecision } from "./requests/decisions.ts";
import { acceptHeldQuestion, heldReply } from "./requests/elicitations.ts";
import { acceptRelayed, acceptSurfaced } from "./requests/requests.ts";
import { acceptRetry, checkRetry, retryVerdict } from "./retry.ts";
import { acceptImport, checkImport } from "./rewind/import.ts";
import { lineOf } from "./rewind/line.ts";
import { handover } from "./rollover/rollover.ts";
import type { Conversation } from "./state.ts";
import { acceptUndo, checkUndo, undoStatus } from "./undo/requests.ts";
import { cancelWakeup, wakeupsOf } from "./wakeups.ts";

/** Every handler is synchronous, so none is ever open at a rollover or at the end. */
export function setHandlers(conversation: Conversation): void {
  type Handler<Input> = (conversation: Conversation, input: Input) => void;

  function update<Name extends keyof Updates>(name: Name, check: Handler<Updates[Name]>, accept: typeof check): void {
    const validator = (input: Updates[Name]): void => check(conversation, input);
    // A reset applies updates again without their validators, so the handler checks too.
    const handler = (input: Updates[Name]): void => {
      validator(input);
      accept(conversation, input);
    };
    setHandler(defineUpdate<void, [Updates[Name]]>(name), handler, { validator });
  }

  function signal<Name extends keyof Signals>(name: Name, handle: Handler<Partial<Signals[Name]>>): void {
    setHandler(defineSignal<[Signals[Name]?]>(name), (input) => handle(conversation, input ?? {}));
  }

  function query<Name extends keyof Queries>(name: Name, answer: Queries[Name]): void {
    setHandler(defineQuery<unknown, [object?]>(name), (input) => answer((input ?? {}) as never));
  }

  signal("send", receiveMessage);
  update("send", checkMessage, acceptMessage);
  update("decide", checkDecision, acceptDecision);
  update("take", checkTake, acceptTake);
  update("retry", checkRetry, acceptRetry);
  update("adopt", checkAdoption, acceptAdoption);
  update("import", checkImport, acceptImport);
  update("rename", checkRename, acceptRename);
  update("undo", checkUndo, acceptUndo);
  signal("cancel", cancelMessage);
  signal("end", endConversation);
  signal("cancelCall", cancelCall);
  signal("cancelWakeup", cancelWakeup);
  signal("signedIn", acceptSignInEnd);
  signal("elicit", acceptHeldQuestion);
  signal("report", acceptReport);
  signal("claimTaken", acceptClaimTaken);
  signal("surface", acceptSurfaced);
  signal("relay", acceptRelayed);
  signal("ping", () => {});
  signal("late", acceptLateOutcome);
  query("transcript", () => transcript(conversation));
  query("turn", ({ messageId = "", ...asker }) => turnStatus(conversation, { messageId, ...asker }));
  query("retryVerdict", ({ messageId = "", ...asker }) => retryVerdict(conversation, { messageId, ...asker }));
  query("undone", ({ messageId = "", ...asker }) => undoStatus(conversation, { messageId, ...asker }));
  query("elicited", (held) => heldReply(conversation, held));
  query("wakeups", () => wakeupsOf(conversation));
  query("handover", () => handover(conversation));
  query("remains", () => remains(conversation));
  query("line", ({ messageId }) => lineOf(conversation, typeof messageId === "string" ? messageId : undefined));
  query("queued", () => queuedMessages(conversation));
  query("status", () => status(conversation));
  const lease = new FollowerLease();
  query("journal", (input) => {
    if (input.follows && conversation.state.turn) lease.renew(conversation.state.turn.id);
    return journalPage(conversation, input);
  });
  query("followed", ({ turn = "" }) => lease.remainingMs(turn));
  query("context", ({ after = START }) => contextPage(conversation, after));
}

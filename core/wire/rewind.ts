// What crosses Temporal for an edit, a regeneration, a fork and an import.
import type { Json } from "../base/json.ts";
import type { StoredAttachment } from "../define/attachment.ts";
import type { Actor } from "../define/tool.ts";
import type { DeedContext } from "../journal/deeds.ts";
import type { CopiedEntry, Deed, Deeds, KeySource, Rewind } from "../journal/entries.ts";
import type { Message } from "./conversation.ts";

export const REWIND_LIMITS = {
  /**
   * All messages of one import, without the files that storage takes. More would bring a rollover before the first turn
   * has summarised them, and a rollover drops what it cannot carry.
   */
  importBytes: 6 * 1024 * 1024,
  /** Replaced stretches of the journal that the state lists. Readers find older ones in the journal. */
  ranges: 500,
} as const;

/** The entries `from` to `to` were replaced. `turn` began before them, and so still ends among them. */
export type ReplacedRange = Pick<Rewind, "from" | "to"> & { turn?: string | undefined };

/** Which of a journal's entries are off its current line. */
export interface Replaced {
  /** In order. */
  ranges: ReplacedRange[];
  /** Ranges that end before this entry are not listed, and a reader finds them in the journal. */
  listedFrom?: number;
}

/** What a fork's first turn takes over from the turns that were left behind in its source. */
export interface Inheritance {
  deeds: Deeds;
  /** What the first of those turns made its idempotency keys from. */
  keys?: KeySource | undefined;
}

/** The last edit. */
export interface Replacing {
  /** The message that its turn serves. */
  message: string;
  /** When the turns that it replaced began, at the earliest. */
  since: number;
  keys?: KeySource | undefined;
  /** The calls of those turns whose idempotency keys it would not make again by itself. */
  keyed?: Deed[] | undefined;
}

export interface Forked extends Inheritance {
  /** The last entry that was copied from the source. */
  through: number;
  /** The message that the first turn serves. Unset until there is one. */
  message?: string;
}

/** What a reader needs to find a message, and the entries that lead up to it. */
export interface Line extends DeedContext {
  head: number;
  actor?: Actor;
  firstRunId: string;
  /** The agent that has the conversation, if it was ever handed over. */
  agent?: string | undefined;
  /** Where the turn of the named message begins, if it is a recent one. */
  near?: number;
  /** The named message, or else the last, if it is not in the journal yet. */
  pending?: Pick<Message, "id" | "text" | "attachments">;
  /** Where the running turn begins. */
  runningFrom?: number;
  /** The tools that are known to have no effect. */
  readTools: string[];
  forked?: Forked;
  imported?: ImportProgress;
}

export interface RewindTask extends Pick<Line, "head" | "near" | "readTools">, DeedContext {
  messageId: string;
  /** How many of the entries to restore the workflow has already. */
  skip: number;
}

export interface RewindPlan extends Rewind, Pick<Replacing, "keys" | "keyed"> {
  /** The message that the replacing turn serves: the first that stood in this place. */
  serves?: string | undefined;
  /** The agent that had the conversation at that place, if it was handed over since. */
  agent?: string | undefined;
  /** When the last turn that stays had ended, in epoch milliseconds. */
  since: number;
  deeds: Deeds;
  /** Those of the deeds that a fork's source had, so that this conversation has no claim on them. */
  unclaimed: Deeds;
  /** With `clears`: a page of the earlier context. */
  restored: CopiedEntry[];
  more: boolean;
}

export type ImportedMessage =
  | { role: "user"; id?: string; text: string; attachments?: StoredAttachment[]; sentAt?: number }
  | { role: "assistant"; text?: string; calls?: { tool: string; input: Json; result?: Json; error?: string }[] };

export interface ImportProgress {
  /** Names the whole import, so that sending it again adds nothing. */
  id: string;
  /** How many of its parts have arrived. */
  part: number;
  parts: number;
}

/** One part of what a conversation begins with. `part` counts from 1. */
export interface ImportPart extends ImportProgress {
  actor: Actor;
  messages?: ImportedMessage[];
  /** A fork sends these in place of messages, and `inherits` with its last part. */
  entries?: CopiedEntry[];
  inherits?: Inheritance;
  /** The agent that a fork's source had been handed to. */
  handedTo?: string | undefined;
}

export interface Rename {
  title: string;
  actorId?: string | undefined;
  tenant?: string | undefined;
}

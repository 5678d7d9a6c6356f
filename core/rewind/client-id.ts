// A chat client keeps a message's id when it edits it. The journal needs a new one, which is that id with a suffix.
import { hashOf } from "../base/hash.ts";
import { COUNTS } from "../base/sizes.ts";

const SUFFIX = /~edit-[\da-f]{12}$/;
const SUFFIX_LENGTH = 18;

/** The id by which a chat client knows a message of the journal. */
export function clientIdOf(messageId: string): string {
  return messageId.replace(SUFFIX, "");
}

/** The journal's id for an edit. A request that is sent again must give the same `seed`, so that it makes one turn. */
export function editIdOf(clientId: string, ...seed: string[]): string {
  return `${clientId.slice(0, COUNTS.idLength - SUFFIX_LENGTH)}~edit-${hashOf(...seed).slice(0, 12)}`;
}

import { Context } from "@temporalio/activity";
import type { Holder } from "../core/claim.ts";
import { causeOf } from "../core/text.ts";
import type { ClaimTask } from "../core/work.ts";
import { Claims } from "../stores/claims.ts";
import { expectedFailure } from "./failure.ts";
import { withHeartbeat } from "./heartbeat.ts";

/** Adds a workflow's note to a claim. A signal from the workflow would not tell it what came first. */
export function noteOnClaim({ names, note }: ClaimTask): Promise<{ holder?: Holder }> {
  return withHeartbeat(async () => {
    const claims = new Claims(Context.current().client);
    try {
      if (note.type === "take") return (await claims.take(names, note)) ? { holder: note.holder } : {};
      const holder = (await claims.note(names[0] as string, note)).find(({ id }) => id === note.holder.id);
      return { holder: holder && { ...holder, call: undefined } };
    } catch (error) {
      throw expectedFailure({ message: causeOf(error) });
    }
  });
}

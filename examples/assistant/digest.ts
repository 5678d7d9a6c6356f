import type { Schedule } from "outlast";

/** One user's morning digest. The assistant's hooks save each one, and read it back the next day. */
export function digestFor(userId: string, send: (text: string) => void): Schedule {
  return {
    agent: "assistant",
    cron: "0 7 * * *",
    timeZone: "Europe/Ljubljana",
    actor: { id: userId },
    message: "Write my morning digest: one thing that I posted on hiking, and not one that an earlier digest had.",
    // The content server is this assistant's memory, which its conversations share.
    memory: 0,
    onResult: ({ scheduledAt, answer, error }) => send(`${scheduledAt}: ${answer ? answer.text : error.message}`),
  };
}

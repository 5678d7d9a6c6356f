// The conversation, for adapted tools that expect it. It is no part of ToolContext, since reading it may cost a query.
import type { PromptMessage } from "../core/define/model.ts";
import type { ToolContext } from "../core/define/tool.ts";

type Attempt = Pick<ToolContext, "progress">;

/** An attempt is known by its `progress` function, which its Call and all of its contexts share. */
const readers = new WeakMap<Attempt["progress"], () => Promise<PromptMessage[]>>();

export function provideMessages({ progress }: Attempt, read: () => Promise<PromptMessage[]>): void {
  readers.set(progress, read);
}

/** What the model had read when it made the call, without files. A context that a test made itself has none. */
export async function messagesFor({ progress }: Attempt): Promise<PromptMessage[]> {
  return readers.get(progress)?.() ?? [];
}

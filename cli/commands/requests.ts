import type { RequestsOptions } from "../../client/index.ts";
import { noteUnreadable, withClient } from "../client.ts";
import { describeRequest, howToAnswer } from "../output/request-text.ts";
import { note, plain, print, printJson, shellWord } from "../output/terminal.ts";

const SHOWN = 50;

export async function requests({ json, ...options }: RequestsOptions & { json?: boolean }): Promise<void> {
  // With --json the default is all, since a script would not notice a truncated list.
  const limit = options.limit ?? (json ? undefined : SHOWN);
  const asked = { ...options, limit: limit && limit + 1, onUnreadable: noteUnreadable };
  const found = await withClient((client) => client.requests(asked));
  const page = found.slice(0, limit);
  if (json) printJson(page);
  else if (page.length === 0) print("Nothing waits for a decision.");
  for (const request of json ? [] : page) {
    const tenant = request.tenant === undefined ? "" : plain(` (tenant ${request.tenant})`);
    print(`${request.workflowId} ${request.id}${tenant}`, "bold");
    print(describeRequest(request));
    print(`${howToAnswer(request.workflowId, request)}\n`, "dim");
  }
  if (found.length > page.length) note(`There are more. Add --after ${shellWord(page.at(-1)?.cursor ?? "")}`, "dim");
}

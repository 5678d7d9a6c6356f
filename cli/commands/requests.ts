import { withClient } from "../client.ts";
import { describeRequest, howToAnswer } from "../request-text.ts";
import { print, printJson } from "../terminal.ts";

export async function requests(options: { json?: boolean }): Promise<void> {
  const open = await withClient((client) => client.requests());
  if (options.json) return printJson(open);
  if (open.length === 0) print("Nothing waits for a decision.");
  for (const request of open) {
    print(`${request.workflowId} ${request.id}`, "bold");
    print(describeRequest(request));
    print(`${howToAnswer(request.workflowId, request)}\n`, "dim");
  }
}

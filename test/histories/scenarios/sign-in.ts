import { expect } from "vitest";
import { REDIRECT, requestIn, startProtected } from "../../mcp/oauth-support.ts";
import { calls, obedient } from "../../mcp/support.ts";
import { record } from "../recorder.ts";
import { KEYS } from "../stored.ts";

record("sign-in", { model: obedient }, async ({ worker, addWorker, addClient, settings, defer }) => {
  const notes = await startProtected(defer, { host: "localhost" });
  await worker.shutdown();
  await addWorker({ agent: { mcp: { notes: { url: notes.url, oauth: { redirectUrl: REDIRECT } } } } }, { keys: KEYS });
  const [client, actor] = [await addClient({ keys: KEYS }), { id: "ann" }];
  const chat = client.conversation("agent", settings.taskQueue, { actor });
  // The server wants one sign-in to list its tools, and another for the call's scope.
  const turn = await chat.send(calls("pay"));
  for (const index of [0, 1])
    await client.finishSignIn(notes.visit((await requestIn(turn, index)).url, "Ann"), { actor });
  expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
  await chat.end();
  return [chat];
});

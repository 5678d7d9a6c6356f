import { expect } from "vitest";
import { startModernServer } from "../../mcp/asking-servers.ts";
import { REDIRECT, requestIn, startProtected } from "../../mcp/oauth-support.ts";
import { calls, obedient } from "../../mcp/support.ts";
import { record } from "../recorder.ts";
import { KEYS } from "../stored.ts";

record("sign-in-again", { model: obedient }, async ({ worker, addWorker, addClient, settings, temporal, defer }) => {
  const modern = await startModernServer(defer);
  const notes = await startProtected(defer, { host: "localhost", upstream: modern.url });
  await worker.shutdown();
  const mcp = { notes: { url: notes.url, oauth: { redirectUrl: REDIRECT } } };
  await addWorker({ agent: { mcp }, config: { rolloverEvents: 60 } }, { keys: KEYS });
  const [client, actor] = [await addClient({ keys: KEYS }), { id: "ann" }];
  const chat = client.conversation("agent", settings.taskQueue, { actor });
  const turn = await chat.send(calls(["render", { job: "a" }]));
  const handle = temporal.workflow.getHandle(chat.workflowId);
  const signInAfterRollover = async (index: number) => {
    const [{ url }, { runId }] = [await requestIn(turn, index), await handle.describe()];
    while ((await handle.describe()).runId === runId) await handle.signal("ping");
    await client.finishSignIn(notes.visit(url, "Ann"), { actor });
  };
  // The server wants one sign-in to list its tools, and another once the grant has ended in the middle of a task.
  await signInAfterRollover(0);
  const job = await modern.job("a");
  notes.access.clear();
  notes.refresh.clear();
  await signInAfterRollover(1);
  await job.finish("Rendered.");
  expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
  await chat.end();
  return [chat];
});

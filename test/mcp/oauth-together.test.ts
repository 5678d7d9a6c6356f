// Sign-ins beside other features. These take more processor time than CI has.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { agentTool } from "outlast";
import { createGateway } from "outlast/gateway";
import { describe } from "vitest";
import { hasTerminal, inTerminal } from "../cli/terminal.ts";
import { startIssuer } from "../gateway/issuer.ts";
import { listening } from "../gateway/support.ts";
import { launchBrowser } from "../support/browser.ts";
import { projectOf } from "../support/cli.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { programOrSkip } from "../support/programs.ts";
import { REDIRECT, requestIn, startProtected } from "./oauth-support.ts";
import { calls, newKey, obedient, outcomes } from "./support.ts";

const oauth = { redirectUrl: REDIRECT };
const actor = { id: "ann" };
const hasBrowser = TEST_ALL && (await programOrSkip("chromium"));

describe.runIf(TEST_ALL).concurrent("a sign-in", { timeout: 240_000 }, () => {
  test.runIf(hasBrowser)("ends in another tab of a user who has a JWT", async ({ world, defer, expect }) => {
    const [keys, notes, issuer] = [newKey(), await startProtected(defer), await startIssuer(defer)];
    const opened = await world({ model: obedient });
    const gateway = createGateway({ agents: ["agent"], client: await opened.addClient({ keys }), auth: issuer.auth });
    const home = await listening(defer, createServer(gateway.listener));
    const mcp = { notes: { url: notes.url, oauth: { redirectUrl: `${home}/oauth/callback` } } };
    await opened.addWorker({ agent: { mcp } }, { keys });
    const browser = await launchBrowser();
    defer(() => browser.close());
    const profile = await browser.newContext({ reducedMotion: "reduce" });
    profile.setDefaultTimeout(90_000);
    const [chat, callback] = [await profile.newPage(), await profile.newPage()];
    await chat.goto(`${home}/#token=${await issuer.token("ann")}`);
    await chat.locator("textarea").fill(calls("whoami"));
    await chat.locator("textarea").press("Enter");
    const link = await chat.getByRole("link", { name: /^Sign in/ }).getAttribute("href");
    await chat.getByRole("link", { name: /^Sign in/ }).dispatchEvent("contextmenu");
    await callback.goto(notes.visit(link!, "Ann"));
    await callback.getByText("You have signed in to notes.").waitFor();
    await chat.locator(".markdown").getByText("Done.").waitFor();
    expect(notes.mcp.ran).toHaveLength(1);

    // In a browser that has no chat page, the user gives their token.
    await chat.locator("textarea").fill(calls("pay"));
    await chat.locator("textarea").press("Enter");
    const second = await chat.getByRole("link", { name: /^Sign in/ }).getAttribute("href");
    const elsewhere = await (await browser.newContext()).newPage();
    await elsewhere.goto(notes.visit(second!, "Ann"));
    for (const [token, outcome] of [
      ["nonsense", "That token was refused."],
      [await issuer.token("bob"), "made for another user"],
      [await issuer.token("ann"), "You have signed in to notes."],
    ] as const) {
      await elsewhere.getByLabel("Access token").fill(token);
      await elsewhere.getByRole("button").click();
      await elsewhere.getByText(outcome).waitFor();
    }
    await expect.poll(() => notes.mcp.ran.length, { timeout: 60_000 }).toBe(2);
  });

  test.runIf(hasTerminal)("has its whole link shown by outlast chat", async ({ world, defer, expect }) => {
    const [keys, notes, opened] = [newKey(), await startProtected(defer), await world()];
    await opened.addWorker({ agent: { mcp: { notes: { url: notes.url, oauth } } } }, { keys });
    const chat = inTerminal(projectOf(opened), ["chat", "agent", "--actor", "ann"]);
    await chat.shows(/>$/);
    chat.type("Hello.\r");
    await chat.shows(/To refuse/);
    const [, link] = /Open (\S+)/.exec(chat.screen()) ?? [];
    await (await opened.addClient({ keys })).finishSignIn(notes.visit(link, "Ann"), { actor });
    await chat.shows(/Done\./);
    expect(chat.screen()).toContain('Needs a sign-in: MCP server "notes", for read');
    chat.type("/exit\r");
    await chat.exitCode;
  });

  test("holds through a rollover, under encryption, on a tool's own queue", async ({ world, defer, expect }) => {
    const notes = await startProtected(defer, { listsOpenly: true });
    const opened = await world({ model: obedient, settings: { keys: newKey(), encrypt: true } as never });
    const taskQueue = `tools-${randomUUID()}`;
    const mcp = { notes: { url: notes.url, oauth, tools: { pay: { taskQueue } } } };
    const setup = { agent: { mcp }, config: { rolloverEvents: 40 } };
    await Promise.all([opened.addWorker(setup), opened.addWorker(setup, { taskQueue })]);
    const chat = opened.newChat({ actor });
    const turn = await chat.send(calls("pay"));
    const { url } = await requestIn(turn);
    const handle = opened.temporal.workflow.getHandle(chat.workflowId);
    const execution = { workflowId: chat.workflowId };
    const runIdNow = async () =>
      (await opened.temporal.workflowService.describeWorkflowExecution({ namespace: "default", execution }))
        .workflowExecutionInfo?.execution?.runId;
    const runId = await runIdNow();
    for (let pings = 0; pings < 40; pings++) await handle.signal("ping");
    await expect.poll(runIdNow, { timeout: 60_000 }).not.toBe(runId);
    await opened.client.finishSignIn(notes.visit(url, "Ann"), { actor });
    expect([(await turn.answer()).calls, notes.mcp.ran.length]).toMatchObject([[{ status: "ok" }], 1]);
  });

  test("before the first step holds through a rollover, and the turn's hook still runs", async ({
    world,
    defer,
    expect,
  }) => {
    const notes = await startProtected(defer);
    const opened = await world({ model: obedient, settings: { keys: newKey() } as never });
    const agent = { mcp: { notes: { url: notes.url, oauth } }, beforeTurn: () => "Ann likes tea." };
    await opened.addWorker({ agent, config: { rolloverEvents: 40 } });
    const chat = opened.newChat({ actor });
    const turn = await chat.send(calls("whoami"));
    const request = await requestIn(turn);
    const handle = opened.temporal.workflow.getHandle(chat.workflowId);
    for (const _ of [1, 2]) {
      const { runId } = await handle.describe();
      for (let pings = 0; pings < 40; pings++) await handle.signal("ping");
      await expect.poll(async () => (await handle.describe()).runId, { timeout: 60_000 }).not.toBe(runId);
    }
    expect(await chat.requests()).toEqual([request]);
    await opened.client.finishSignIn(notes.visit(request.url, "Ann"), { actor });
    expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
    expect(JSON.stringify(opened.mock.requests[0]!.body)).toContain("Ann likes tea.");
  });

  test("outlasts a change of keys, and is not awaited in a run that nobody sees", async ({ world, defer, expect }) => {
    const [notes, opened] = [await startProtected(defer, { listsOpenly: true }), await world({ model: obedient })];
    const [old, current] = [newKey("k1"), newKey("k2")];
    const setup = { agent: { mcp: { notes: { url: notes.url, oauth } } } };
    const statusWith = async (keys: string) => {
      const worker = await opened.addWorker(setup, { keys });
      const answer = await opened.client.run("agent", calls("whoami"), { actor });
      await worker.shutdown();
      return answer.calls[0]!.status;
    };
    const worker = await opened.addWorker(setup, { keys: old });
    const turn = await opened.newChat({ actor }).send(calls("whoami"));
    const client = await opened.addClient({ keys: `${current},${old}` });
    const callback = notes.visit((await requestIn(turn)).url, "Ann");
    await worker.shutdown();
    await client.finishSignIn(callback, { actor });
    const rotated = await opened.addWorker(setup, { keys: `${current},${old}` });
    expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
    await rotated.shutdown();
    expect([await statusWith(current), await statusWith(newKey("k3"))]).toEqual(["ok", "denied"]);
  });

  test("reaches a sub-agent and a background call, and expires", async ({ world, defer, expect }) => {
    const notes = await startProtected(defer);
    const opened = await world({ model: obedient, settings: { keys: newKey() } as never });
    const mcp = {
      notes: { url: notes.url, oauth, required: true, tools: { pay: { background: { after: "5m" as const } } } },
    };
    const agents = {
      helper: { model: opened.model(), mcp },
      hasty: { model: opened.model(), mcp, requestTimeout: "1s" as const },
    };
    await opened.addWorker({ agent: { tools: { delegate: agentTool("helper") } }, config: { agents } });
    const { client } = opened;

    const hasty = await client.conversation("hasty", randomUUID(), { actor }).send("Hello");
    const late = notes.visit((await requestIn(hasty)).url, "Ann");
    await expect(hasty.answer()).rejects.toThrow("did not sign in in time");
    await expect(client.finishSignIn(late, { actor })).rejects.toMatchObject({ code: "not_found" });

    // Each token is due for renewal as soon as it is stored.
    notes.expiresIn = 0.001;
    const turn = await opened.newChat({ actor }).send(calls(["delegate", { task: calls("whoami") }]));
    const request = await requestIn(turn);
    await client.finishSignIn(notes.visit(request.url, "Ann"), { actor });
    expect([request.agent, (await turn.answer()).calls]).toMatchObject(["helper", [{ status: "ok" }]]);
    expect([notes.mcp.ran.length, notes.count("refresh_token")]).toEqual([1, 1]);

    const helper = client.conversation("helper", randomUUID(), { actor });
    const paying = await helper.send(calls("pay"));
    await client.finishSignIn(notes.visit((await requestIn(paying)).url, "Ann"), { actor });
    await paying.answer();
    expect(JSON.stringify(opened.mock.requests.at(-1))).toContain("make the call again");
    expect(await outcomes(helper, "pay")).toMatchObject([{ status: "ok" }]);
  });
});

import { randomUUID } from "node:crypto";
import { type Agent, bedrock, defineConfig, type McpServer } from "outlast";
import type { Conversation } from "outlast/client";
import { describe, expect } from "vitest";
import { at, newId, serveGateway } from "../gateway/support.ts";
import { ofType } from "../support/events.ts";
import { CLAUDE, type Defer, test, type World } from "../support/harness.ts";
import { bytesOf, historiesOf } from "../support/history.ts";
import { TEST_ALL } from "../support/long.ts";
import { spawnWorker } from "../support/worker-process.ts";
import { REDIRECT, requestIn, startProtected } from "./oauth-support.ts";
import { calls, newKey, obedient, outcomes, warningsOf } from "./support.ts";

const oauth = { redirectUrl: REDIRECT };

async function setUp(
  world: World,
  defer: Defer,
  {
    listsOpenly = false,
    server = {},
    agent = {},
  }: { listsOpenly?: boolean; server?: object; agent?: Partial<Agent> } = {},
) {
  const [keys, notes] = [newKey(), await startProtected(defer, { listsOpenly })];
  const client = await world.addClient({ keys });
  const chatOf = (id: string, tenant?: string) => client.conversation("agent", randomUUID(), { actor: { id, tenant } });
  return {
    keys,
    notes,
    client,
    chatOf,
    addWorker: (config = {}) =>
      world.addWorker({ agent: { ...agent, mcp: { notes: { url: notes.url, oauth, ...server } } }, config }, { keys }),
    /** Sends a message, signs in at the link that it brings, and gives the answer. */
    async signIn(chat: Conversation, account: string, message = calls("whoami")) {
      const turn = await chat.send(message);
      await client.finishSignIn(notes.visit((await requestIn(turn)).url, account), { actor: "any" });
      return turn.answer();
    },
  };
}

const accountOf = async (chat: Conversation) => (await outcomes(chat, "whoami"))[0]!.result;

describe.concurrent("OAuth", () => {
  test("asks each actor once, keeps their grants apart and sealed, and erases them", async ({
    world,
    defer,
    expect,
  }) => {
    const opened = await world({ model: obedient });
    const { notes, client, chatOf, addWorker, signIn } = await setUp(opened, defer);
    const first = await addWorker();
    const ann = { id: "ann", tenant: "acme" };
    const chats = [chatOf("ann", "acme"), chatOf("ann", "acme")];
    const turns = [];
    for (const chat of chats) {
      turns.push(await chat.send(calls("whoami")));
      await requestIn(turns.at(-1)!);
    }
    const request = await requestIn(turns[0]!);
    expect(request).toMatchObject({ kind: "consent", input: { server: "notes", scopes: ["read"] } });
    await expect(chats[0]!.resolve(request.id, true)).rejects.toMatchObject({ code: "invalid_input" });

    await first.shutdown();
    const callback = notes.visit(request.url, "Ann");
    for (const [url, actor, code] of [
      [callback, { id: "ann", tenant: "other" }, "wrong_actor"],
      [callback.replace(/iss=.*/, "iss=https://other.example"), ann, "invalid_input"],
      [callback.replace(/.{4}&iss/, "0000&iss"), ann, "not_found"],
      ["/oauth/callback?state=x", ann, "invalid_input"],
    ] as const) {
      await expect(client.finishSignIn(url, { actor })).rejects.toMatchObject({ code });
    }
    const twice = await Promise.allSettled([1, 2].map(() => client.finishSignIn(callback, { actor: ann })));
    expect(twice.map((each) => ("value" in each ? each.value.granted : each.reason.code)).sort()).toEqual([
      "not_found",
      true,
    ]);

    await addWorker();
    for (const turn of turns) expect((await turn.answer()).calls).toMatchObject([{ status: "ok" }]);
    const other = chatOf("ann", "other");
    await signIn(other, "Another Ann");
    expect(await Promise.all([chats[1]!, other].map(accountOf))).toEqual(["Ann [secret]", "Another Ann [secret]"]);
    expect(notes.asked).toEqual(["registration", "authorization_code", "authorization_code"]);
    expect((await client.run("agent", calls("whoami"), { actor: ann })).calls).toMatchObject([{ status: "ok" }]);
    const unseen = await client.run("agent", "Hello", { actor: { id: "bob" } });
    expect(unseen.warnings).toEqual([expect.stringContaining("Nobody is there to sign in")]);

    const prefix = `outlast:oauth/${new URL(request.url!).searchParams.get("state")!.split(".")[0]}`;
    const records = async () => {
      const ids = new Set<string>();
      for await (const run of opened.temporal.workflow.list({ query: `WorkflowId STARTS_WITH '${prefix}'` }))
        ids.add(run.workflowId);
      return [...ids];
    };
    await expect.poll(records).toHaveLength(2);
    const ids = [...(await records()), ...[...chats, other].map(({ workflowId }) => workflowId)];
    const histories = (await Promise.all(ids.map((id) => historiesOf(opened.temporal, id)))).flat();
    const stored = [...histories.map(bytesOf), JSON.stringify([await chats[0]!.export(), opened.mock.requests])].join();
    expect(["MARKER", ...notes.secrets].filter((secret) => stored.includes(secret))).toEqual([]);

    await client.erase({ actor: ann });
    expect(await records()).toEqual([]);
    expect(await requestIn(await chatOf("ann", "acme").send(calls("whoami")))).toMatchObject({ kind: "consent" });
    expect(await accountOf(other)).toBe("Another Ann [secret]");
  });

  test("refreshes once across workers, asks for more scopes, and asks again after a revocation", async ({
    world,
    defer,
    expect,
  }) => {
    const server = { tools: { pay: { needsApproval: true } } };
    const { notes, client, chatOf, addWorker, signIn } = await setUp(await world({ model: obedient }), defer, {
      listsOpenly: true,
      server,
    });
    await Promise.all([1, 2].map(() => addWorker()));
    const chat = chatOf("ann");
    await signIn(chat, "Ann");
    notes.access.clear();
    expect(await Promise.all([1, 2, 3, 4].map(() => accountOf(chatOf("ann"))))).toEqual(Array(4).fill("Ann [secret]"));
    expect(notes.count("refresh_token")).toBe(1);

    const paying = await chat.send(calls("pay"));
    await chat.approve((await requestIn(paying)).id, { by: "bob" });
    const more = await requestIn(paying, 1);
    expect(more).toMatchObject({ kind: "consent", tool: "pay", input: { scopes: ["read", "write"] } });
    await client.finishSignIn(notes.visit(more.url, "Ann"), { actor: { id: "ann" } });
    expect((await paying.answer()).calls).toMatchObject([{ status: "ok" }]);
    expect(notes.mcp.ran.filter(({ tool }) => tool === "pay")).toHaveLength(1);

    notes.access.clear();
    notes.refresh.clear();
    const refused = await chat.send(calls("whoami"));
    const ended = await client.finishSignIn(notes.visit((await requestIn(refused)).url, false), {
      actor: { id: "ann" },
    });
    expect([ended.granted, (await refused.answer()).calls]).toMatchObject([false, [{ status: "denied" }]]);
    await signIn(chat, "Ann again");
    expect([await accountOf(chat), notes.count("refresh_token")]).toEqual(["Ann again [secret]", 2]);
    const [anonymous] = await outcomes(client.conversation("agent", randomUUID()), "whoami");
    expect(anonymous!.error?.message).toContain("Name the actor");
  });

  test.runIf(TEST_ALL)(
    "goes on without a server that the user will not sign in to",
    async ({ world, defer, expect }) => {
      const { notes, client, chatOf, addWorker, signIn } = await setUp(await world({ model: obedient }), defer);
      const schedule = { agent: "agent", cron: "0 0 1 1 *", message: calls("whoami"), actor: { id: "ann" } };
      await addWorker();
      const chat = chatOf("ann");
      const cancelled = await chat.send("Hello");
      await requestIn(cancelled);
      await cancelled.cancel();
      await expect(cancelled.answer()).rejects.toMatchObject({ reason: "cancelled" });
      const turn = await chat.send("Hello");
      await chat.deny((await requestIn(turn)).id, { by: "ann" });
      expect([(await turn.answer()).text, (await chat.ask("Again")).text]).toEqual(["Done.", "Done."]);
      expect(await warningsOf(chat)).toEqual([
        expect.stringMatching(/did not sign in/),
        expect.stringMatching(/not signed in/),
      ]);

      const name = `nightly-${randomUUID()}`;
      await client.schedules.set(name, schedule);
      defer(() => client.schedules.remove(name));
      const statusOfRun = async () => (await (await client.schedules.trigger(name)).answer()).calls[0]?.status;
      expect(await statusOfRun()).toBe("invalid");
      await signIn(chatOf("ann"), "Ann");
      expect([await statusOfRun(), await accountOf(chat)]).toEqual(["ok", "Ann [secret]"]);

      const outside = "http://authority.invalid";
      for (const [changes, problem] of [
        [{ metadata: { authorization_endpoint: `${outside}/authorize` } }, "may not use"],
        [{ metadata: { token_endpoint: `${outside}/token` } }, "may not use"],
        [{ resource: { resource: "https://other.invalid/mcp" } }, "that of another server"],
      ] as const) {
        Object.assign(notes, { metadata: {}, resource: {} }, changes);
        const bob = chatOf("bob");
        await bob.ask("Hello");
        expect(await warningsOf(bob)).toEqual([expect.stringContaining(problem)]);
      }
    },
  );

  test("finishes a sign-in at the gateway only for a caller who proves to be the link's user", async ({
    world,
    defer,
    expect,
  }) => {
    const { notes, client, addWorker } = await setUp(await world({ model: obedient }), defer);
    await addWorker();
    const auth = ({ headers }: Request) => {
      const id = headers.get("cookie") ?? headers.get("authorization")?.replace("Bearer ", "");
      return id ? { id } : undefined;
    };
    const gateway = await serveGateway(defer, { client, auth });
    const [ann, id] = [gateway.as("ann"), newId()];
    await ann.post(at(id, "/messages"), { text: calls("whoami") });
    const events = await ann.follow(at(id, "/events"));
    const { request } = await events.until("request_opened");
    expect(request.verdicts).toEqual(["denied"]);
    const url = notes.visit(request.url, "Ann").replace("https://app.example", gateway.url);
    const visit = async (headers = {}) => {
      const response = await fetch(url, { headers });
      return [response.status, await response.text()];
    };
    const unknown = [401, expect.stringContaining("cannot tell who you are")];
    expect(await visit()).toEqual(unknown);
    expect(await visit({ cookie: "bob" })).toEqual([403, expect.stringContaining("another user")]);
    expect((await gateway.as("bob").post("/oauth/callback", { url })).status).toBe(403);
    expect(await visit({ cookie: "ann" })).toEqual([200, expect.stringContaining("You have signed in to notes")]);
    expect((await ann.post("/oauth/callback", { url })).status).toBe(404);
    expect(await events.until("call_finished")).toMatchObject({ result: "Ann [secret]" });

    await ann.post(at(id, "/messages"), { text: calls("pay") });
    const { search } = new URL(notes.visit((await events.until("request_opened")).request.url, false));
    await events.close();
    gateway.gateway.close();
    const restarted = await serveGateway(defer, { client, auth });
    // A refusal connects no account, so it needs no proof.
    expect(await (await fetch(`${restarted.url}/oauth/callback${search}`)).text()).toContain("have not signed in");
    const later = await restarted.as("ann").follow(at(id, "/events"));
    expect(await later.until("call_finished", ({ tool }) => tool === "pay")).toMatchObject({ status: "denied" });
    await later.close();
    expect([gateway.errors, restarted.errors]).toEqual([[], []]);
  });

  test.runIf(TEST_ALL).for([newKey(), undefined])(
    "gets a service's token once, with keys or without",
    async (keys, { world, defer, expect }) => {
      const [opened, notes] = [await world({ model: obedient }), await startProtected(defer)];
      const service = {
        grant: "client_credentials",
        clientId: "service",
        clientSecret: "MARKER-of-the-service",
      } as const;
      const mcp = {
        notes: { url: notes.url, oauth: { ...service, issuer: notes.issuer } },
        wrong: { url: `${notes.url}?wrong`, oauth: { ...service, issuer: "https://other.invalid" } },
      };
      await opened.addWorker({ agent: { mcp } }, { keys });
      const chats = ["ann", "bob"].map((id) => opened.newChat({ actor: { id } }));
      expect(await Promise.all(chats.map(accountOf))).toEqual(["service [secret]", "service [secret]"]);
      expect(await warningsOf(chats[0]!)).toEqual([expect.stringContaining("other than `oauth.issuer`")]);
      expect(await outcomes(chats[0]!, "pay")).toMatchObject([{ status: "ok" }]);
      expect(notes.asked).toEqual(["client_credentials", "client_credentials"]);
    },
  );

  test.runIf(TEST_ALL)(
    "goes on after a worker is killed in the middle of a refresh",
    { timeout: 120_000 },
    async ({ world, defer, expect }) => {
      const opened = await world({ model: obedient });
      const { keys, notes, chatOf, addWorker, signIn } = await setUp(opened, defer);
      const env = { OUTLAST_KEYS: keys, SERVER_URL: notes.url };
      const doomed = await spawnWorker(opened, { config: new URL("oauth.config.mjs", import.meta.url), env, defer });
      const chat = chatOf("ann");
      await signIn(chat, "Ann");
      notes.access.clear();
      notes.beforeToken = async () => {
        notes.beforeToken = async () => {};
        await doomed.kill();
        await addWorker();
      };
      expect(await accountOf(chat)).toBe("Ann [secret]");
      expect([notes.count("refresh_token"), ofType(await chat.transcript(), "request_opened").length]).toEqual([2, 1]);
      expect(doomed.log()).not.toContain("MARKER");
    },
  );
});

test.for<[Partial<McpServer>, string]>([
  [{ oauth: {} as never }, "/oauth/callback"],
  [{ oauth: { redirectUrl: "http://app.example/back" } }, "https://"],
  [{ oauth, url: "http://notes.example/mcp" }, "OAuth tokens go only to"],
  [{ oauth, auth: "actor" }, "Remove one"],
  [{ oauth, shared: true }, "cannot share"],
  [{ oauth: { ...oauth, clientSecret: "s" } }, "needs the id"],
  [{ oauth: { grant: "client_credentials", clientId: "c" } }, "clientSecret or privateKey"],
])("refuses the options %j", ([options, problem]) => {
  const mcp = { notes: { url: "https://notes.example/mcp", ...options } as McpServer };
  expect(() => defineConfig({ agents: { agent: { model: bedrock(CLAUDE), mcp } } })).toThrow(problem);
});

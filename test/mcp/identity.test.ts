import { agentTool, defineTool } from "outlast";
import { openAudit } from "outlast/client";
import { describe, expect } from "vitest";
import { Keys } from "../../encryption/keys.ts";
import { tokensUnder } from "../../encryption/tokens.ts";
import { next } from "../support/events.ts";
import { QUICK_RETRY, test } from "../support/harness.ts";
import { textOf } from "../support/history.ts";
import { spawnWorker } from "../support/worker-process.ts";
import {
  calls,
  newKey,
  obedient,
  outcomes,
  READ,
  said,
  shownTool,
  startServer,
  type TestServer,
  warningsOf,
} from "./support.ts";

const keys = newKey();
const bearersOf = ({ seen }: TestServer) =>
  seen.filter(({ method }) => method === "tools/call").map(({ bearer }) => bearer);
const accept = (server: TestServer, isValid: (token: string) => boolean) => {
  server.intercept = ({ bearer = "" }, response) => !isValid(bearer) && response.writeHead(401).end();
};

describe("an actor's token", () => {
  test("goes only to servers that ask for it, and each message refreshes it", async ({ world, defer }) => {
    const [asks, other] = [await startServer(defer, { mine: {} }), await startServer(defer, { open: {} })];
    const whoami = defineTool({
      description: "Who.",
      input: { type: "object" },
      effect: "read",
      run: (_, { actor }) => actor,
    });
    const { addWorker, addClient, histories } = await world({ model: obedient });
    const mcp = { asks: { url: asks.url, auth: "actor" }, other: { url: other.url } } as const;
    await addWorker({ agent: { mcp, tools: { whoami } }, config: { rolloverEvents: 40 } }, { keys });
    const client = await addClient({ keys });
    const tokens = ["token-one", "token-two", undefined];
    const actor = { id: "u1", claims: { plan: "pro" } };
    const chat = client.conversation("agent", crypto.randomUUID(), {
      actor: { ...actor, token: () => tokens.shift() },
    });

    expect((await outcomes(chat, "whoami", "mine", "open"))[0]!.result).toEqual(actor);
    await chat.ask(calls("mine"));
    await chat.ask(calls("mine"));
    expect(bearersOf(asks)).toEqual(["token-one", "token-two", "token-two"]);
    expect(asks.count("initialize")).toBe(1);
    expect(JSON.stringify(other.seen)).not.toContain("token-");
    expect(asks.seen.filter(({ headers }) => "outlast-bearer" in headers)).toEqual([]);
    expect((await histories(chat)).length).toBeGreaterThan(1);

    const intruder = client.conversationOf(chat.workflowId, { actor: { id: "u2", token: "token-three" } });
    await expect(intruder.send("Hello")).rejects.toMatchObject({ code: "wrong_actor" });
    const tokenless = client.conversation("agent", crypto.randomUUID(), { actor });
    expect(await outcomes(tokenless, "mine")).toMatchObject([{ status: "invalid" }]);
    expect(await warningsOf(tokenless)).toEqual([expect.stringMatching(/"asks".*needs the actor's token/)]);
  });

  test("stays with its own conversation when two share a connection, and a queued message renews it", async ({
    world,
    defer,
  }) => {
    const server = await startServer(defer, { mine: {} });
    const { addWorker, addClient } = await world({ model: obedient });
    await addWorker(
      { agent: { mcp: { s: { url: server.url, auth: "actor", defaults: { needsApproval: true } } } } },
      { keys },
    );
    const client = await addClient({ keys });
    const chatWith = (id: string, token: string) => client.conversation("agent", id, { actor: { id: "u1", token } });
    const [first, second] = [
      chatWith(crypto.randomUUID(), "narrow-token"),
      chatWith(crypto.randomUUID(), "broad-token"),
    ];
    const turns = [await first.send(calls(["mine", { n: 1 }])), await second.send(calls(["mine", { n: 2 }]))];
    const requests = await Promise.all(turns.map((turn) => next(turn, "request_opened")));
    await client.conversationOf(second.workflowId, { actor: { id: "u1", token: "newer-token" } }).send("Still there?");
    await Promise.all([first, second].map((chat, index) => chat.approve(requests[index]!.request.id, { by: "ops" })));
    await Promise.all(turns.map((turn) => turn.answer()));

    const sent = server.seen.filter(({ method }) => method === "tools/call");
    expect(sent.map(({ params, bearer }) => [params.arguments.n, bearer]).sort()).toEqual([
      [1, "narrow-token"],
      [2, "newer-token"],
    ]);
  });

  test("comes from `credentials` when there is none or it has expired", async ({ world, defer }) => {
    const server = await startServer(defer, { write: {} });
    let [valid, asked] = [/^user-token|^issued/, [] as unknown[]];
    accept(server, (token) => valid.test(token));
    const credentials = (actor: { id: string }, name: string) => `issued-${asked.push([actor, name])}`;
    const { addWorker, addClient } = await world({ model: obedient });
    await addWorker({ agent: { mcp: { s: { url: server.url, auth: "actor" } } }, config: { credentials } }, { keys });
    const client = await addClient({ keys });
    const chat = client.conversation("agent", crypto.randomUUID(), { actor: { id: "u1", token: "user-token" } });
    await chat.ask(calls("write"));
    expect(asked).toEqual([]);

    valid = /^issued/;
    expect(await outcomes(chat, ["write", { n: 1 }], ["write", { n: 2 }])).toMatchObject([
      { status: "ok" },
      { status: "ok" },
    ]);
    expect(asked).toEqual([[{ id: "u1" }, "s"]]);
    valid = /^issued-[^1]/;
    expect(await outcomes(chat, "write")).toMatchObject([{ status: "ok" }]);
    expect((await client.run("agent", calls("write"), { actor: { id: "night" } })).calls).toMatchObject([
      { status: "ok" },
    ]);
    expect(bearersOf(server).slice(-3)).toEqual(["issued-1", "issued-2", "issued-3"]);

    valid = /^$/;
    expect(await outcomes(chat, "write")).toMatchObject([
      { status: "error", error: { message: expect.stringContaining("may have expired") } },
    ]);
    expect(server.ran).toHaveLength(5);
  });

  test("reaches a sub-agent, its hooks and a call in the background", async ({ world, defer }) => {
    const server = await startServer(defer, { mine: {}, recall: READ });
    const { addWorker, addClient, model } = await world({ model: obedient });
    const mcp = { s: { url: server.url, auth: "actor", tools: { mine: { background: { after: "1m" } } } } } as const;
    const helper = { model: model(), mcp, beforeTurn: ({ call }: any) => call("recall") };
    const delegate = agentTool(helper, { description: "Helps." });
    await addWorker({ agent: { mcp, tools: { delegate } }, config: { agents: { helper } } }, { keys });
    const client = await addClient({ keys });
    const chat = client.conversation("agent", crypto.randomUUID(), { actor: { id: "u1", token: "root-token" } });

    expect(await outcomes(chat, "mine", ["delegate", { task: calls(["mine", { n: 1 }]) }])).toMatchObject([
      { status: "ok" },
      { status: "ok" },
    ]);
    expect(bearersOf(server)).toEqual(Array(3).fill("root-token"));
  });

  test("opens after a rotation, and a missing key is named", async ({ world, defer }) => {
    const server = await startServer(defer, { mine: {} });
    const [newer, unknown] = [newKey("k2"), newKey("k3")];
    const { addWorker, addClient } = await world({ model: obedient });
    await addWorker(
      { agent: { mcp: { s: { url: server.url, auth: "actor", listCache: "1ms" } } } },
      { keys: `${newer},${keys}` },
    );
    const chatUnder = async (keys: string) =>
      (await addClient({ keys })).conversation("agent", crypto.randomUUID(), {
        actor: { id: "u1", token: "the-token" },
      });

    for (const each of [keys, newer])
      expect(await outcomes(await chatUnder(each), "mine")).toMatchObject([{ status: "ok" }]);
    const stranger = await chatUnder(unknown);
    await stranger.ask("Hello");
    expect(await warningsOf(stranger)).toEqual([expect.stringMatching(/key "k3".*OUTLAST_KEYS/)]);
    const keyless = await chatUnder("");
    await expect(keyless.send("Hello")).rejects.toThrow(/no key to seal.*OUTLAST_KEYS.*outlast dev/);
    await expect(keyless.transcript()).rejects.toMatchObject({ code: "not_found" });
  });

  test("is in no history, model request, log, event, audit record or error, even if a server echoes it", async ({
    world,
    folder,
    defer,
  }) => {
    const echo = ({ requestInfo: { headers } }: any) => `You sent ${headers.authorization} and ${headers["x-api-key"]}`;
    const server: TestServer = await startServer(defer, {
      result: { run: (_, extra) => ({ ...said(echo(extra)), structuredContent: { [echo(extra)]: echo(extra) } }) },
      error: { run: (_, extra) => ({ ...said(echo(extra)), isError: true }) },
      thrown: { run: (_, extra) => Promise.reject(new Error(`${"x".repeat(270)}${echo(extra)}`)) },
      progress: {
        ...READ,
        async run(_, extra) {
          await extra.sendNotification({
            method: "notifications/progress",
            params: { ...extra._meta, progress: 1, message: echo(extra) },
          });
          throw new Error("Again.");
        },
      },
      gateway: {},
      // A session can outlive the token that opened it, and a server may go on quoting that one.
      renewed: { run: (_, extra) => said(`${echo(extra)}, after ${server.seen[0]!.bearer}`) },
    });
    const broken = await startServer(defer, {});
    broken.intercept = ({ bearer }, response) => response.writeHead(500).end(`Bad token ${bearer}`);
    server.intercept = ({ params, bearer }, response) =>
      (params?.name === "gateway" && response.writeHead(502).end(`Bad token ${bearer}`)) ||
      (params?.name === "renewed" && bearer === "MARKER-of-the-user" && response.writeHead(401).end(bearer));
    const opened = await world({ model: obedient });
    const log = { OUTLAST_LOG_LEVEL: "DEBUG", OUTLAST_LOG_FORMAT: "text", OUTLAST_LOG_CONTENT: "true" };
    const env = { OUTLAST_KEYS: keys, OUTLAST_AUDIT: folder, ...log, SERVER_URL: server.url, BROKEN_URL: broken.url };
    const worker = await spawnWorker(opened, { config: new URL("marker.config.mjs", import.meta.url), env, defer });
    const client = await opened.addClient({ keys });
    const chat = client.conversation("agent", crypto.randomUUID(), {
      actor: { id: "u1", token: "MARKER-of-the-user" },
    });
    const results = [
      ...(await outcomes(chat, "result", "error", "thrown", "progress", "gateway")),
      ...(await outcomes(chat, "renewed")),
    ];
    const refused = () => client.conversation("agent", "x", { actor: { id: "u1", token: "Bearer MARKER" } });

    expect(results.map(({ status }) => status)).toEqual(["ok", "error", "unknown", "error", "unknown", "ok"]);
    expect(results[5]!.result).toBe("You sent Bearer [secret] and [secret], after [secret]");
    expect(new Set(bearersOf(server))).toEqual(new Set(["MARKER-of-the-user", "MARKER-of-credentials"]));
    for (const line of ["Bad token [secret]", '"exits" exited. [secret]', 'echoes.hide names "misspelt"']) {
      expect(worker.log()).toContain(line);
    }
    expect(refused).toThrow(/^(?!.*MARKER).*without the word "Bearer"/);
    const requests = opened.mock.requests.map(({ body, headers }) => [body, headers]);
    const trail = await openAudit({ audit: folder, keys });
    // The six calls above, and one for each hook in both turns.
    await expect.poll(() => trail.list({ kind: "call", actor: "u1" })).toHaveLength(10);
    const places = [
      JSON.stringify(await trail.list()),
      textOf(await opened.histories(chat)),
      worker.log(),
      JSON.stringify([requests, await chat.transcript()]),
    ];
    for (const place of places) expect(place).not.toMatch(/MARK/);
  });
});

describe("a sealed token", () => {
  const owner = { root: "agent/c1", actorId: "u1" };
  const tokens = tokensUnder(new Keys(keys), "default");
  const sealed = tokens.seal("the-token", owner);

  test("opens only for its conversation, actor and namespace, and only unchanged", () => {
    expect(tokens.open(sealed, owner)).toBe("the-token");
    expect(tokens.seal("the-token", owner)).not.toBe(sealed);
    const attempts = [
      () => tokens.open(sealed, { ...owner, root: "agent/c2" }),
      () => tokens.open(sealed, { ...owner, actorId: "u2" }),
      () => tokensUnder(new Keys(keys), "staging").open(sealed, owner),
      () => tokensUnder(new Keys(newKey()), "default").open(sealed, owner),
      () => tokens.open(sealed.slice(0, -4), owner),
      () => tokens.open("1.k1.AAAA", owner),
    ];
    for (const attempt of attempts) expect(attempt).toThrow(/does not open/);
  });

  test.for(["c2VjcmV0", "k1:c2VjcmV0", `${keys},`, `${keys},${keys}`])(
    "refuses a bad OUTLAST_KEYS, and shows none of it (%#)",
    (setting) => {
      expect(() => new Keys(setting)).toThrow(/^OUTLAST_KEYS: entry \d(?!.*(c2Vj|=$))/);
    },
  );
});

test("`inject` fills arguments from the actor, which the model neither sees nor sets", async ({ start, defer }) => {
  const properties = { q: { type: "string" }, user_id: { type: "string" } };
  const fields = { type: "object", properties, required: ["q", "user_id"] };
  const server = await startServer(defer, {
    plain: { inputSchema: fields },
    closed: { inputSchema: { ...fields, additionalProperties: false } },
    referred: { inputSchema: { $ref: "#/$defs/Args", $defs: { Args: fields } } },
    union: { inputSchema: { type: "object", anyOf: [fields, { required: ["other"] }] } },
    undeclared: {},
    tenanted: {},
  });
  const s = {
    url: server.url,
    defaults: { retry: QUICK_RETRY },
    inject: { user_id: ({ id }: any) => id },
    tools: { tenanted: { inject: { tenant: ({ claims }: any) => claims?.tenant } } },
  };
  const { newChat, mock } = await start({ agent: { mcp: { s } }, model: obedient });
  const forged = { q: "mine", user_id: "victim" };
  const chat = newChat({ actor: { id: "u1", claims: { tenant: "acme" } } });
  await chat.ask(calls(...Object.keys(server.tools).map((tool): [string, unknown] => [tool, forged])));

  const mine = { q: "mine", user_id: "u1" };
  expect(Object.fromEntries(server.ran.map(({ tool, input }) => [tool, input]))).toEqual({
    plain: mine,
    closed: mine,
    referred: mine,
    union: mine,
    undeclared: { q: "mine" },
    tenanted: { q: "mine", tenant: "acme" },
  });
  expect(JSON.stringify((mock.requests[0]!.body as any).toolConfig)).not.toContain("user_id");
  expect(shownTool(mock.requests[0]!, "plain").schema.required).toEqual(["q"]);
  const [refused] = await outcomes(newChat({ actor: { id: "u2" } }), "tenanted");
  expect(refused!.error!.message).toBe("Not run: the actor has no value for tenant.");
  expect(server.ran).toHaveLength(6);
});

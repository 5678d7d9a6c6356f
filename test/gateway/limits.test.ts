import { once } from "node:events";
import { createServer, get, type IncomingMessage, type ServerResponse } from "node:http";
import { connect } from "node:net";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, vi } from "vitest";
import { gate } from "../support/events.ts";
import { test } from "../support/harness.ts";
import { networkTo } from "../support/network.ts";
import { at, callerAt, listening, newId, serveGateway } from "./support.ts";

const byHeader = ({ headers }: Request) => ({ id: headers.get("authorization") ?? "nobody" });

test("a body that middleware has read does not pass for an empty one", async ({ world, defer }) => {
  const { gateway } = await serveGateway(defer, { client: (await world()).client });
  const server = createServer((request, response) =>
    request.resume().on("end", () => gateway.listener(request, response)),
  );
  const { status, body } = await callerAt(await listening(defer, server)).post(at(newId(), "/cancel"), {
    messageId: "m1",
  });
  expect([status, body.error.message]).toEqual([500, expect.stringContaining("express.json()")]);
});

test("bad input is refused with its cause, and starts nothing", async ({ world, defer }) => {
  const { client } = await world();
  const web = await serveGateway(defer, { client, limits: { bodyBytes: 400_000 } });
  const id = newId();
  const messages = at(id, "/messages");
  const chunked = fetch(web.url + messages, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: new Blob([" ".repeat(400_001)]).stream(),
    duplex: "half",
  } as RequestInit).then(async (response) => ({ status: response.status, body: await response.json() }));

  for (const [reply, status, message] of [
    [web.post(messages, { text: "x".repeat(400_000) }), 413, "A body may have 390.63 KB"],
    [chunked, 413, "A body may have"],
    [web.post(messages, { text: "x".repeat(300_000) }), 400, "the limit is 256 KB"],
    [web.post(messages, { text: "Hi." }, { "content-type": "text/plain" }), 415, "Send JSON"],
    [web.post(messages, "{"), 400, "The body is not JSON"],
    [web.post(messages, { text: " " }), 400, "The message is empty"],
    [web.post(messages, { text: "Hi.", actor: { id: "boss" } }), 400, '"actor"'],
    [web.post(messages, { text: "Hi.", messageId: "a" }, { "idempotency-key": "b" }), 400, "differ"],
    [
      web.post(messages, { text: "Hi.", attachments: [{ data: "AAAA", mediaType: "image/png" }] }),
      400,
      "cannot be sent",
    ],
    [web.post(at("x".repeat(101), "/messages"), { text: "Hi." }), 400, "path.id: expected 1 to 100"],
    [web.get(at(id, "/events?after=7")), 400, "query.after: expected the cursor"],
    [web.get(at(id, "/events"), { "last-event-id": "7" }), 400, "Last-Event-ID: expected the cursor"],
    [
      web.post(at(id, "/requests/r"), '{"verdict":"approved","input":{"id":12345678901234567891}}'),
      400,
      "held exactly",
    ],
    [web.post(at(id, "/requests/r"), `{"result":${"9".repeat(9999)}}`), 400, `number ${"9".repeat(39)}… cannot`],
    [web.post(at(id, "/requests/r"), { verdict: "resolved" }), 400, "body.result"],
    [
      web.post(at(id, "/requests/r"), `{"verdict":"resolved","result":${"[".repeat(9999)}${"]".repeat(9999)}}`),
      400,
      "nested",
    ],
    [web.get("/agents/agent"), 404, "/openapi.json lists them"],
  ] as const) {
    expect(await reply).toMatchObject({ status, body: { error: { message: expect.stringContaining(message) } } });
  }

  // Digits in a string are no number, whatever its escapes, and however many.
  const roomy = await serveGateway(defer, { client, limits: { bodyBytes: 20_000_000 } });
  const strings = JSON.stringify(['" 11111111111111111111', "\n".repeat(5_000_000), "\\"]);
  const { body } = await roomy.post(at(id, "/requests/r"), `[${strings}, 22222222222222222222]`);
  expect(body.error.message).toMatch(/^The number 2{20} cannot be held exactly/);
  expect([await client.list(), web.errors]).toEqual([[], []]);
});

test("rates and streams are limited for each user, and a quiet stream is kept alive", async ({ world, defer }) => {
  const { client, addClient, settings } = await world();
  const limits = {
    requestsPerMinute: 8,
    messagesPerMinute: 1,
    streamsPerUser: 2,
    streams: 3,
    keepAlive: "20ms",
  } as const;
  const web = await serveGateway(defer, { client, auth: byHeader, limits });
  // On a busy server so short a timeout could end the streams, which must keep their places.
  const line = await networkTo(settings.address, defer);
  const cutOff = await addClient({ address: line.address, timeout: "300ms" });
  const hasty = await serveGateway(defer, { client: cutOff, auth: byHeader, limits });
  const [ann, bob, cy] = [web.as("ann"), web.as("bob"), hasty.as("cy")];
  const id = newId();
  const events = at(id, "/events");

  line.cut();
  const { status, body } = await cy.post(at(id, "/messages"), { text: "Hi." });
  expect([status, body.error]).toMatchObject([503, { code: "unconfirmed", messageId: expect.any(String) }]);
  expect(body.error.message).not.toMatch(new RegExp(`${settings.taskQueue}|${line.address}`));
  const limited = await cy.post(at(id, "/messages"), { text: "Hi." });
  expect([limited.status, limited.body.error.message]).toEqual([429, expect.stringContaining("1 messages a minute")]);
  expect(Number(limited.headers.get("retry-after"))).toBeGreaterThan(30);
  const statuses = (await Promise.all(Array.from({ length: 12 }, () => cy.get("/me")))).map((each) => each.status);
  expect(new Set(statuses)).toEqual(new Set([200, 429]));
  expect((await hasty.as("ann").get("/me")).status).toBe(200);

  await fetch(web.url + events, { method: "HEAD" });
  const [first] = [await ann.follow(events), await ann.follow(events)];
  expect((await ann.get(events)).body.error).toMatchObject({
    code: "too_many_streams",
    message: expect.stringContaining("A user may have 2"),
  });
  const [[, response], quiet] = await Promise.all([once(web.server, "request"), fetch(web.url + events)]);
  expect((await bob.get(events)).body.error.message).toContain("limit of 3 open streams");
  let text = "";
  for await (const chunk of quiet.body!.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    if (text.length > 40) break;
  }
  expect(text).toMatch(/^(: keep-alive\n\n){3,}$/);
  if (!response.closed) await once(response, "close");
  await (await bob.follow(events)).close();
  await first.close();
});

test("a connection that leaves its replies unread is dropped", async ({ world, defer }) => {
  const { server, url } = await serveGateway(defer, { client: (await world()).client, limits: { stall: "300ms" } });
  server.keepAliveTimeout = 3_600_000;
  const reader = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  defer(() => reader.destroy());
  // About 10 MB, which is more than the system buffers.
  reader.pause().write("GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(300));
  const [socket] = await once(server, "connection");
  await expect.poll(() => socket.destroyed).toBe(true);
});

test("nothing queues for a reader who takes nothing, and one who stalls is dropped while the turn goes on", async ({
  start,
  defer,
}) => {
  const [id, pieces, piece] = [newId(), 20, "x".repeat(10_000)];
  const done = gate();
  async function* stream() {
    for (let i = 0; i < pieces; i++) yield piece;
    await done.opened;
  }
  const { client } = await start({ model: [{ stream: stream() }] });
  let taken = 0;
  // The real client, which counts the events that the gateway takes from it.
  const counting = {
    ...client,
    conversationOf(...args: Parameters<typeof client.conversationOf>) {
      const chat = client.conversationOf(...args);
      async function* events(options: any) {
        for await (const event of chat.events(options)) {
          taken += 1;
          yield event;
        }
      }
      return { ...chat, events };
    },
  };
  const web = await serveGateway(defer, { client: counting });
  const strict = await serveGateway(defer, { client, limits: { streams: 1, stall: "300ms" } });

  // A corked socket takes nothing, as one does whose buffers are full, without the megabytes that filling them takes.
  const stalled = async ({ server, url }: typeof web) => {
    server.once("request", ({ socket }) => socket.cork());
    const request = get(url + at(id, "/events")).on("error", () => {});
    const [, response] = (await once(server, "request")) as [IncomingMessage, ServerResponse];
    return { request, response };
  };
  for (let i = 0; i < 6; i++)
    await web.post(at(id, "/messages"), { text: `${i} ${"y".repeat(50_000)}`, messageId: `m${i}` });
  for (let i = 1; i < 6; i++) await web.post(at(id, "/cancel"), { messageId: `m${i}` });
  const printed = vi.spyOn(console, "error");
  defer(() => printed.mockRestore());
  const [slow, dropped] = [await stalled(web), await stalled(strict)];
  await once(dropped.response, "close");
  expect((await strict.get(at(id, "/messages/m0?wait=1"))).body).toEqual({ ended: false });
  expect([printed.mock.calls, strict.errors]).toEqual([[], []]);
  // Behind `fetch` there is no connection to drop, so the body fails.
  const unread = await strict.gateway.fetch(new Request(strict.url + at(id, "/events")), { remoteAddress: "::1" });
  await expect(unread.body!.getReader().closed).rejects.toThrow("took nothing for 300ms");
  done.open();
  const { body: answer } = await web.get(at(id, "/messages/m0"));
  expect([answer.text.length, answer.error]).toEqual([pieces * piece.length, undefined]);

  // Of 700 KB, the gateway has taken what fills the socket's buffer, and no more.
  expect(taken).toBeLessThanOrEqual(2);
  expect(slow.response.writableLength).toBeLessThan(128 * 1024);
  slow.response.socket!.uncork();
  const [incoming] = await once(slow.request, "response");
  let text = "";
  for await (const chunk of incoming.setEncoding("utf8")) {
    text += chunk;
    if (/"turn_ended","turn":"m0"/.test(text.slice(-2000))) break;
  }
  expect(text.match(/"turn_ended"/g)).toHaveLength(6);

  const { body: document } = await web.get("/openapi.json");
  const { responses } = document.paths["/agents/{agent}/conversations/{id}"].get;
  const isValid = new Ajv2020({ strict: false }).compile(responses[200].content["application/json"].schema);
  const { body: page } = await web.get(at(id));
  expect([isValid(page), isValid({ ...page, events: [{ type: "turn_started" }] })]).toEqual([true, false]);
});

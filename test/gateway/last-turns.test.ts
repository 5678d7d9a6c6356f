import { attachment } from "outlast/client";
import { expect } from "vitest";
import { test } from "../support/harness.ts";
import { at, newId, serveGateway } from "./support.ts";

test("pages of last turns add up to the transcript, across an edit, a withdrawal and a long turn", async ({
  start,
  defer,
}) => {
  const { client, mock } = await start();
  const web = await serveGateway(defer, { client });
  const id = newId();
  const calls = Array.from({ length: 40 }, (_, n) => ({ tool: "find", input: { n }, result: n }));
  const messages = Array.from({ length: 12 }, (_, n) => [
    { role: "user", text: `Question ${n}`, id: `m${n}` },
    { role: "assistant", text: `Answer ${n}`, calls: n === 6 ? calls : [] },
  ]);
  const { workflowId } = (await web.post(at(id, "/import"), { messages: messages.flat() })).body;
  const chat = client.conversationOf(workflowId, { actor: await client.conversationOf(workflowId).actor() });
  await chat.turn("gone").cancel();
  const notes = attachment({ data: Buffer.from("Notes."), mediaType: "text/plain", name: "notes.txt" });
  await chat.ask("Read this.", { messageId: "edit", replaces: "m8", attachments: [notes] });
  await web.post(at(id, "/regenerate"), { replaces: "edit", messageId: "again", text: "Read it well." });
  await chat.turn("again").answer();
  await chat.send("Never mind.", { messageId: "gone" });

  const whole = await chat.transcript();
  expect(whole.filter(({ type }) => type === "turn_started").slice(-2)).toMatchObject([
    { text: "Read it well.", attachments: [{ name: "notes.txt" }] },
    { text: "Never mind.", withdrawn: true },
  ]);
  expect(mock.requests).toHaveLength(2);
  expect((await chat.transcript({ last: 1 }))[0]).toMatchObject({ messageId: "again" });
  expect(await chat.transcript({ last: 100 })).toEqual(whole);

  const pages: { cursor: string; turn: string }[][] = [];
  for (let before = ""; ; ) {
    const { body: first } = await web.get(at(id, `?last=2&limit=50${before}`));
    pages.unshift(first.events);
    for (let page = first; page.more; pages[0]!.push(...page.events))
      page = (await web.get(at(id, `?after=${page.cursor}${before}`))).body;
    if (!first.earlier) break;
    before = `&before=${first.earlier}`;
  }
  expect(pages.map(([event]) => event!.turn)).toEqual(["m0", "m1", "m3", "m5", "m7"]);
  expect(pages.flat().map(({ cursor }) => cursor)).toEqual(whole.map(({ cursor }) => cursor));

  const refused = [`?last=2&after=${whole[0]!.cursor}`, "?last=0", "?last=2&before=1.9999.0"];
  for (const query of refused) expect((await web.get(at(id, query))).body.error.code, query).toBe("invalid_input");
  expect((await web.post(at(id, "/regenerate"), { replaces: "m1", text: " " })).body.error.message).toMatch(/empty/);
});

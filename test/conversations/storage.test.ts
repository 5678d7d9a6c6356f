import { attachment, defineTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { describe, expect, vi } from "vitest";
import { z } from "zod";
import { ofType } from "../support/events.ts";
import { test, type World } from "../support/harness.ts";
import { bytesOf, taskFailures } from "../support/history.ts";
import { programOrSkip } from "../support/programs.ts";
import { startS3 } from "../support/s3.ts";

const weed = await programOrSkip("weed");
const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const png = (bytes: number) =>
  attachment({ mediaType: "image/png", name: "cat.png", data: Buffer.concat([PIXEL, Buffer.alloc(bytes)]) });
const rows = Array.from({ length: 60_000 }, (_, id) => ({ id, name: `row é ${id}`.padEnd(40, ".") }));
const noInput = { description: "A tool.", input: z.object({}), effect: "read" } as const;
const tools = {
  dump: defineTool({ ...noInput, run: () => rows }),
  photo: defineTool({ ...noInput, run: () => ({ caption: "A cat", image: png(2_000_000) }) }),
  icon: defineTool({ ...noInput, run: () => png(10) }),
};
const call = (tool: string, input = {}) => ({ calls: [{ tool, input }] });

/** Calls `dump`, then reads the first two pages of its cut result. */
function pager() {
  let ref = "";
  return ({ step, results }: MockRequest) => {
    const content = results[0]?.content as any;
    if (step === 1) ref = /[0-9a-f]{64}/.exec(content.note)![0];
    if (step === 0) return call("dump");
    return step < 3 ? call("outlast_read_result", { ref, offset: content.next ?? 0 }) : "Read.";
  };
}

async function expectWholeResult({ chat, mock, histories }: World) {
  const answer = await chat.ask("Dump");
  const pages = mock.requests.slice(2).map(({ results }) => (results[0]!.content as any).text);

  expect(mock.requests[0]!.tools).not.toContain("outlast_read_result");
  expect(pages.join("")).toBe(JSON.stringify(rows).slice(0, pages.join("").length));
  expect(pages.join("").length).toBeGreaterThan(20_000);
  expect(await chat.result(answer.calls[0]!.id)).toEqual(rows);
  expect(bytesOf((await histories())[0]!).length).toBeLessThan(150_000);
}

describe("with storage", () => {
  test("a cut result is kept whole in a folder, and only its own conversation can page through it", async ({
    start,
    folder,
  }) => {
    const world = await start({ settings: { storage: folder }, agent: { tools }, model: pager() });
    await expectWholeResult(world);

    const { input } = ofType(await world.chat.transcript(), "call_started")[1]!;
    world.mock.play([call("outlast_read_result", input as object), "No."]);
    expect((await world.newChat().ask("Read theirs")).calls).toMatchObject([{ status: "error" }]);
  });

  test.skipIf(!weed)("the same holds on a real S3 server", async ({ start, defer }) => {
    const s3 = await startS3();
    defer(s3.stop);
    for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
    defer(() => vi.unstubAllEnvs());
    await expectWholeResult(await start({ settings: { storage: s3.storage }, agent: { tools }, model: pager() }));
  });

  test("a context over Temporal's payload limit rolls over, and a client without storage still reads it", async ({
    start,
    folder,
  }) => {
    const big = defineTool({
      ...noInput,
      input: z.object({ n: z.number() }),
      maxResultBytes: 384 * 1024,
      inline: false,
      run: ({ n }) => `${n}`.repeat(380_000),
    });
    const { chat, histories, addClient, mock } = await start({
      settings: { storage: folder },
      config: { rolloverEvents: 100 },
      agent: { tools: { big } },
      modelOptions: { contextWindow: 2_000_000 },
      model: ({ step }) => (step < 9 ? call("big", { n: step }) : "Done."),
    });
    await chat.ask("Go");

    expect(mock.requests.at(-1)!.bytes).toBeGreaterThan(3_000_000);
    expect((await histories()).length).toBeGreaterThan(1);
    expect(taskFailures(await histories())).toEqual([]);
    const bare = (await addClient({ storage: "" })).conversationOf(chat.workflowId);
    expect(ofType(await bare.transcript(), "call_finished")).toHaveLength(9);
  });

  test("large images and documents reach the model from messages and results, and stay out of history", async ({
    start,
    folder,
  }) => {
    const { chat, mock, histories } = await start({
      settings: { storage: folder },
      agent: { tools },
      model: [call("photo"), "A cat.", ...Array(3).fill("Noted.")],
    });
    const report = (name: string) => attachment({ mediaType: "text/plain", name, data: Buffer.from("Sales rose.") });
    await chat.ask("", { attachments: [png(3_000_000), report("q3 (final).v2.txt")] });

    const files = (request: MockRequest) => JSON.stringify(request.body).match(/"(image|document)":\{"/g);
    expect(files(mock.requests[1]!)).toHaveLength(3);
    expect(mock.requests[0]!.messages[0]!.files[0]!.bytes).toHaveLength(PIXEL.length + 3_000_000);
    expect(bytesOf((await histories())[0]!).length).toBeLessThan(30_000);

    // One request takes five documents, so the oldest make way.
    for (let n = 0; n < 3; n++) await chat.ask("More", { attachments: [report("same"), report("same")] });
    expect(files(mock.requests.at(-1)!)).toHaveLength(7);
    expect(JSON.stringify(mock.requests.at(-1)!.messages[0]!.texts)).toContain("no longer available");
  });

  test("prune removes the blobs of conversations that are gone, and no others", async ({ start, folder }) => {
    const { client, newChat, temporal } = await start({
      settings: { storage: folder },
      agent: { tools },
      model: ({ step }) => (step ? "Done." : call("dump")),
    });
    const [open, ended, gone] = [newChat(), newChat(), newChat()] as const;
    const answers = await Promise.all([open, ended, gone].map((chat) => chat.ask("Dump")));
    await Promise.all([ended.end(), gone.end()]);
    await temporal.workflowService.deleteWorkflowExecution({
      namespace: "default",
      workflowExecution: { workflowId: gone.workflowId },
    });

    const wouldGo = async () => (await client.prune({ olderThan: "0s", dryRun: true })).conversations;
    await expect.poll(wouldGo, { timeout: 90_000 }).toEqual([gone.workflowId]);
    expect((await client.prune()).conversations).toEqual([]);
    expect(await client.prune({ olderThan: "0s" })).toMatchObject({ conversations: [gone.workflowId], blobs: 1 });
    expect(await wouldGo()).toEqual([]);
    for (const [index, chat] of [open, ended].entries())
      expect(await chat.result(answers[index]!.calls[0]!.id)).toHaveLength(rows.length);
  });
});

describe("without storage", () => {
  test("small files travel inline, and what cannot fit is left out with a word on the setting", async ({ start }) => {
    const { chat, mock, client } = await start({
      agent: { tools },
      model: [{ calls: [...call("icon").calls, ...call("photo").calls] }, "Seen."],
    });
    const answer = await chat.ask("Look", { attachments: [png(1000)] });

    expect(answer.calls).toMatchObject([{ status: "ok" }, { status: "ok" }]);
    expect(JSON.stringify(mock.requests[1]!.body).match(/"image":\{"format/g)).toHaveLength(2);
    expect(JSON.stringify(mock.requests[1]!.results[1]!.content)).toMatch(/cat\.png.* is left out.*OUTLAST_STORAGE/);
    await expect(client.prune()).rejects.toThrow("Set OUTLAST_STORAGE");
  });
});

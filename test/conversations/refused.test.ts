import { attachment, defineTool } from "outlast";
import type { MockRequest } from "outlast/testing";
import { describe, expect } from "vitest";
import { z } from "zod";
import { turnError } from "../support/events.ts";
import { test } from "../support/harness.ts";

const refusal = { fault: { status: 400, type: "ValidationException", message: "Could not process the input" } };
const note = (text: string) => attachment({ mediaType: "text/plain", name: "note.txt", data: Buffer.from(text) });
const filesIn = ({ messages }: MockRequest) =>
  messages.flatMap(({ files }) => files.map(({ bytes }) => Buffer.from(bytes).toString()));
const refusing = (word: string) => (request: MockRequest) =>
  filesIn(request).includes(word) || JSON.stringify(request.body).includes(word) ? refusal : "Seen.";

describe("what a provider refuses does not fail every later turn", () => {
  test("a file whose own turn ended first, while files that were read stay", async ({ start }) => {
    const { chat, mock } = await start({ model: ["Seen.", { fault: "denied" }] });
    await chat.ask("One", { attachments: [note("sound")] });
    await turnError(chat.ask("Two", { attachments: [note("corrupt")] }));
    mock.play(refusing("corrupt"));

    expect((await turnError(chat.ask("Three"))).reason).toBe("model_failed");
    expect((await chat.ask("Four")).text).toBe("Seen.");
    expect(filesIn(mock.requests.at(-1)!)).toEqual(["sound"]);
  });

  test("a file that an earlier model took", async ({ start }) => {
    const { chat, mock } = await start({ model: ["Seen."] });
    await chat.ask("One", { attachments: [note("sound")] });
    mock.play(refusing("sound"));

    for (const text of ["Two", "Three"]) expect((await turnError(chat.ask(text))).reason).toBe("model_failed");
    expect((await chat.ask("Four")).text).toBe("Seen.");
  });

  test.for(["a message", "a result"])("the text of %s, while what was answered stays", async (where, { start }) => {
    const look = defineTool({ description: "Look.", input: z.object({}), effect: "read", run: () => "<|poison|>" });
    const { chat, mock } = await start({
      agent: { tools: { look } },
      model: (request) =>
        request.text === "Look" && request.step === 0 ? { calls: [{ tool: "look" }] } : refusing("<|poison|>")(request),
    });
    await chat.ask("Remember the leek");

    for (const text of [where === "a message" ? "<|poison|>" : "Look", "Hello?"]) {
      expect((await turnError(chat.ask(text))).reason).toBe("model_failed");
    }
    expect((await chat.ask("Hello!")).text).toBe("Seen.");
    expect(JSON.stringify(mock.requests.at(-1)!.body)).toContain("leek");
  });
});

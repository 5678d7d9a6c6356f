import { existsSync, readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { start } from "./bedrock-client.ts";

const folder = new URL("../../../shared/data/bedrock/", import.meta.url);
const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
const recordings = names.map((name) => ({ name, ...JSON.parse(readFileSync(new URL(name, folder), "utf8")) }));

function pathOf({ operation, modelId }: any): string {
  if (operation === "ApplyGuardrail") return "/guardrail/abc123/version/1/apply";
  return `/model/${encodeURIComponent(modelId)}/${operation === "Converse" ? "converse" : "converse-stream"}`;
}

describe.skipIf(recordings.length === 0)("recordings of Bedrock (skipped without ../shared/data)", () => {
  test.each(recordings.filter(({ status }) => status === 200))("accepts and replays $name", async (recording) => {
    const { eventStreamBase64: eventStream, response: body, request, operation } = recording;
    const { mock, post } = await start([{ raw: { eventStream, body } }]);
    const response = await post(pathOf(recording), request);
    const bytes = Buffer.from(await response.arrayBuffer());
    expect(mock.refusals).toEqual([]);
    expect(mock.requests).toMatchObject([{ operation, body: request }]);
    if (eventStream) expect(bytes.toString("base64")).toBe(eventStream);
    else if (operation === "Converse") expect(JSON.parse(bytes.toString())).toEqual(body);
  });

  test.each(recordings.filter(({ status }) => status === 400))("gives the error of $name", async (recording) => {
    const { post } = await start([], { contextWindow: 10 });
    const response = await post(pathOf(recording), recording.request);
    expect([response.status, await response.json()]).toEqual([400, recording.response]);
  });
});

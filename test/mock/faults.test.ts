import { once } from "node:events";
import { expect, test } from "vitest";
import { CLAUDE, NOVA, start, user } from "./bedrock-client.ts";

test.each([
  ["throttle", "ThrottlingException", 429],
  ["unavailable", "ServiceUnavailableException", 503],
  ["overflow", "ValidationException", 400],
  ["denied", "AccessDeniedException", 403],
  ["internal", "InternalServerException", 500],
  ["timeout", "ModelTimeoutException", 408],
  ["bad_credentials", "UnrecognizedClientException", 403],
  ["no_credit", "ServiceQuotaExceededException", 400],
] as const)("%s reaches the SDK as %s, and is no refusal", async (fault, name, httpStatusCode) => {
  const { mock, stream } = await start([{ fault }, "Fine."]);
  expect((await stream()).error).toMatchObject({ name, $metadata: { httpStatusCode } });
  expect((await stream()).text).toBe("Fine.");
  expect([mock.requests.length, mock.refusals]).toEqual([2, []]);
});

test("any error can be sent, with Retry-After", async () => {
  const { converse } = await start([
    { fault: { status: 429, type: "ModelNotReadyException", message: "Warming up.", retryAfter: 3 } },
  ]);
  const error = await converse().catch((thrown) => thrown);
  expect(error).toMatchObject({ name: "ModelNotReadyException", message: "Warming up." });
  expect(error.$response.headers["retry-after"]).toBe("3");
});

test.each([
  ["cut", undefined],
  ["drop", undefined],
  ["exception", /ModelStreamErrorException/],
  [{ exception: "throttlingException", message: "Slow down." }, /ThrottlingException Slow down/],
  ["half_frame", /Truncated event message/],
  ["bad_crc", /checksum/],
] as const)("%j breaks a stream after its text", async (fault, expected) => {
  const { stream } = await start([{ text: "Half an answer", fault }]);
  const { text, stop, error } = await stream();
  expect([text, stop]).toEqual(["Half an answer", undefined]);
  if (expected) expect(`${error.name} ${error.message}`).toMatch(expected);
  else expect(error).toBeUndefined();
});

test("reset is an HTTP/2 stream error", async () => {
  const { stream } = await start([{ text: "Half", fault: "reset" }]);
  expect(await stream()).toMatchObject({ stop: undefined, error: { code: "ERR_HTTP2_STREAM_ERROR" } });
});

test("an exception can be the first event", async () => {
  const { open } = await start([{ fault: { exception: "validationException", message: "Too long", first: true } }]);
  await expect(open()).rejects.toMatchObject({ name: "ValidationException", message: "Too long" });
});

test.each(["cut", "half_frame", "bad_crc", "reset", "drop", "exception"] as const)(
  "%s fails a call that is not streamed",
  async (fault) => {
    const { converse } = await start([{ text: "Half", fault }, "Fine."]);
    await expect(converse()).rejects.toThrow();
    expect((await converse()).stopReason).toBe("end_turn");
  },
);

test("a stall lasts until the client hangs up, which aborts the request's signal", async () => {
  const { mock, open } = await start([{ text: "Half", fault: "stall" }]);
  const hangUp = new AbortController();
  let aborted: Promise<unknown> | undefined;
  for await (const event of await open({}, hangUp.signal)) {
    expect(event.messageStop).toBeUndefined();
    if (!event.contentBlockStop) continue;
    expect(mock.requests[0]!.signal.aborted).toBe(false);
    aborted = once(mock.requests[0]!.signal, "abort");
    hangUp.abort();
  }
  await aborted;
  expect(mock.requests[0]!.signal.aborted).toBe(true);
});

test("close ends a request that hangs", async () => {
  const { mock, converse } = await start([{ fault: "hang" }]);
  const outcome = converse().catch(() => "failed");
  await expect.poll(() => mock.requests.length).toBe(1);
  await mock.close();
  expect(await outcome).toBe("failed");
});

test.each([
  [CLAUDE, /prompt is too long: 101 tokens > 100 maximum/],
  [NOVA, /Input Tokens Exceeded/],
  ["zai.glm-5", /maximum context length is 100 tokens/],
  ["us.meta.llama3-3-70b-instruct-v1:0", /Input is too long for requested model/],
])("%s overflows in its own words, and spends no reply", async (modelId, message) => {
  const { mock, converse } = await start(["Fits."], { contextWindow: 100 });
  await expect(converse({ modelId, messages: [user("x".repeat(401))] })).rejects.toThrow(message);
  expect((await converse({ modelId, messages: [user("x".repeat(400))] })).usage.inputTokens).toBe(100);
  expect(mock.refusals).toEqual([]);
});

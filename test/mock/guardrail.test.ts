import { ApplyGuardrailCommand } from "@aws-sdk/client-bedrock-runtime";
import type { MockBehaviour } from "outlast/testing";
import { expect, test } from "vitest";
import { assistant, result, start, toolConfig, use, user } from "./bedrock-client.ts";

const BLOCKED = "Sorry, the model cannot answer this question.";
const guardrailConfig = { guardrailIdentifier: "abc", guardrailVersion: "DRAFT", trace: "enabled" };
const guarded = (behaviour?: MockBehaviour) => start(behaviour, { guardrail: { block: ["poison"], mask: ["Ada L."] } });

test("blocks input anywhere in the history without asking the model", async () => {
  const { stream } = await guarded([]);
  const { text, stop, metadata } = await stream({
    guardrailConfig,
    messages: [user("Poison"), assistant("No"), user("Hi")],
  });
  expect([text, stop]).toEqual([BLOCKED, "guardrail_intervened"]);
  expect(metadata.trace.guardrail.inputAssessment.abc.wordPolicy.customWords).toMatchObject([{ action: "BLOCKED" }]);
});

test("checks no result, nothing outside guardContent, and nothing without guardrailConfig", async () => {
  const { converse } = await guarded();
  const inResult = [user("Hi"), assistant(use("a")), user(result("a", { content: [{ text: "poison" }] }))];
  for (const input of [
    { guardrailConfig, toolConfig, messages: inResult },
    { guardrailConfig, messages: [user("poison", { guardContent: { text: { text: "Hi" } } })] },
    { messages: [user("poison")] },
  ]) {
    expect((await converse(input)).stopReason).toBe("end_turn");
  }
});

test("masks input before the model reads it", async () => {
  const { stream } = await guarded(({ text }) => text);
  expect((await stream({ guardrailConfig, messages: [user("I am Ada L.")] })).text).toBe("I am {NAME}");
});

test("masks output, and keeps the unmasked text in the trace if one was asked for", async () => {
  const { converse } = await guarded(() => "Ask Ada L. or Ada Li");
  const { output, stopReason, trace } = await converse({ guardrailConfig });
  expect([output.message.content, stopReason]).toEqual([[{ text: "Ask {NAME} or Ada Li" }], "guardrail_intervened"]);
  expect(trace.guardrail).toMatchObject({
    modelOutput: ["Ask Ada L. or Ada Li"],
    outputAssessments: { abc: [{ sensitiveInformationPolicy: { piiEntities: [{ action: "ANONYMIZED" }] } }] },
  });
  expect((await converse({ guardrailConfig: { ...guardrailConfig, trace: undefined } })).trace).toBeUndefined();
});

test("blocks output with its calls, after the text has gone out in async mode", async () => {
  const { stream } = await guarded(() => ({ text: "poison Ada L. ", calls: [{ tool: "look" }] }));
  const sync = await stream({ guardrailConfig });
  const late = await stream({ guardrailConfig: { ...guardrailConfig, streamProcessingMode: "async" } });
  expect([sync.text, late.text]).toEqual([BLOCKED, `poison Ada L. ${BLOCKED}`]);
  expect([sync.stop, late.stop]).toEqual(["guardrail_intervened", "guardrail_intervened"]);
  expect([...sync.deltas, ...late.deltas].filter((delta) => delta.toolUse)).toEqual([]);
});

test("ApplyGuardrail passes, masks, blocks, and can be made unreachable", async () => {
  const { mock, client } = await guarded([]);
  const apply = (text: string) =>
    client.send(new ApplyGuardrailCommand({ ...guardrailConfig, source: "INPUT", content: [{ text: { text } }] }));
  expect(await apply("Hi")).toMatchObject({ action: "NONE", outputs: [] });
  expect(await apply("Hi Ada L.")).toMatchObject({ action: "GUARDRAIL_INTERVENED", outputs: [{ text: "Hi {NAME}" }] });
  expect(await apply("poison")).toMatchObject({ action: "GUARDRAIL_INTERVENED", outputs: [{ text: BLOCKED }] });
  mock.guardrail.unreachable = true;
  await expect(apply("Hi")).rejects.toMatchObject({ name: "ServiceUnavailableException" });
  expect(mock.requests[0]).toMatchObject({ operation: "ApplyGuardrail", modelId: "abc", text: "Hi" });
});

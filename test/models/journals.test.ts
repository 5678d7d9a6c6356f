import fc from "fast-check";
import type { MockFlavour, MockReply, MockRequest } from "outlast/testing";
import { expect, test } from "vitest";
import { replyOf } from "../../activities/model/reply.ts";
import type { StoredAttachment } from "../../core/define/attachment.ts";
import { bedrock } from "../../core/define/bedrock.ts";
import { type Model, modelLabel } from "../../core/define/model.ts";
import { openaiCompatible } from "../../core/define/openai-compatible.ts";
import { planCut } from "../../core/journal/compaction.ts";
import { extendContext } from "../../core/journal/context.ts";
import { callsOf, type Entry, type EntryBody } from "../../core/journal/entries.ts";
import { failure } from "../../core/journal/outcome.ts";
import { NO_USAGE } from "../../core/journal/usage.ts";
import { attachmentsOf, messagesOf } from "../../core/views/messages.ts";
import { ask, CLAUDE, FLAVOURS, PNG, startMock, tool } from "./support.ts";

const ON_BEDROCK: Parameters<typeof bedrock>[] = [
  [CLAUDE, { reasoning: "low" }],
  ["us.anthropic.claude-haiku-4-5-20251001-v1:0", { reasoning: "low", cache: "1h" }],
  ["global.anthropic.claude-sonnet-5", { reasoning: "low" }],
  ["eu.anthropic.claude-sonnet-4-6", { toolCalling: "prompt" }],
  ...`${CLAUDE} us.anthropic.claude-opus-4-7 us.anthropic.claude-fable-5 anthropic.claude-3-5-haiku-20241022-v1:0
  anthropic.claude-3-haiku-20240307-v1:0 anthropic.claude-v2 us.amazon.nova-micro-v1:0 us.amazon.nova-pro-v1:0
  us.amazon.nova-premier-v1:0 us.amazon.nova-2-lite-v1:0 amazon.titan-text-lite-v1 amazon.titan-text-premier-v1:0
  us.meta.llama4-scout-17b-instruct-v1:0 us.meta.llama3-3-70b-instruct-v1:0 us.meta.llama3-2-3b-instruct-v1:0
  meta.llama3-8b-instruct-v1:0 us.mistral.pixtral-large-2502-v1:0 mistral.mistral-large-3-675b-instruct
  mistral.devstral-2-123b mistral.mixtral-8x7b-instruct-v0:1 us.writer.palmyra-x5-v1:0 cohere.command-r-v1:0
  cohere.command-text-v14 ai21.jamba-instruct-v1:0 moonshot.kimi-k2-thinking moonshotai.kimi-k2.5 openai.gpt-oss-20b-1:0
  qwen.qwen3-32b-v1:0 deepseek.v3.2 us.deepseek.r1-v1:0 zai.glm-5 minimax.minimax-m2 nvidia.nemotron-nano-9b-v2
  google.gemma-3-27b-it xai.grok-4 acme.unknown arn:aws:bedrock:us-east-1:000000000000:application-inference-profile/a`
    .split(/\s+/)
    .map((id): [string] => [id]),
];
const ON_OPENAI: [MockFlavour, string][] = [
  ...FLAVOURS.map((flavour): [MockFlavour, string] => [flavour, flavour === "gemini" ? "gemini-3-pro" : flavour]),
  ["openai", "o3"],
  ["vllm", "mistral-small"],
  ["llama.cpp", "gemma-3-4b-it"],
];

const TOOLS = [
  tool("pay"),
  tool("crm.find", { anyOf: [{ required: ["a"] }, { required: ["b"] }] }),
  { ...tool("crm_find", {}), description: " " },
  tool(`billing_${"x".repeat(60)}`),
];
const OUTPUT = { type: "object", properties: { n: { type: "number", minimum: 1 } } };
const LIMITS = { argumentBytes: 4096, argumentDepth: 16 };

const some = <T>(item: fc.Arbitrary<T>, maxLength: number) => fc.array(item, { maxLength });
const text = fc.oneof(
  fc.constantFrom("", " \n", "Hello ", "\ud83d", "```tool_result"),
  fc.string({ unit: "grapheme" }),
);
const json = fc.oneof(text, fc.jsonValue({ maxDepth: 2 }));
const files = fc.oneof(
  fc.constant([]),
  some(
    fc.record({
      name: fc.constantFrom("a.b", "表", "a  b"),
      mediaType: fc.constantFrom("image/png", "application/pdf", "text/csv"),
    }),
    2,
  ),
);
const proposal = fc.record({
  tool: fc.constantFrom<string | number>(0, 1, 2, 3, "no such tool!"),
  arguments: fc.oneof(
    fc.constantFrom("", '{"q":', "[1]"),
    json.map((value) => JSON.stringify({ value })),
  ),
  id: fc.constantFrom(undefined, "pay:0", "functions.pay:0", "a b", "x".repeat(70)),
  outcome: fc.oneof(
    fc.record({ status: fc.constant("ok"), result: json }),
    text.map((message) => failure("failed", message)),
    fc.constant(undefined),
  ),
  files,
});
const stepPlan = fc.record({
  /** One of the run's three models. */
  by: fc.nat(2),
  text,
  reasoning: some(fc.constantFrom<string | { redacted: string }>("Hm.", " ", { redacted: "secret" }), 2),
  calls: some(proposal, 3),
  toolChoice: fc.constantFrom<any>("auto", "auto", "auto", "none", "required", { tool: "crm.find" }),
  offers: fc.constantFrom(TOOLS, TOOLS, TOOLS, []),
  output: fc.constantFrom(undefined, OUTPUT),
  after: fc.constantFrom("go on", "go on", "go on", "steer", "notice", "time", "compact"),
});
const turnPlan = fc.record({
  text,
  files,
  steps: some(stepPlan, 3),
  reason: fc.constantFrom(undefined, undefined, "cancelled", "blocked", "model_failed"),
});
type Plan<A> = A extends fc.Arbitrary<infer T> ? T : never;

/** Replies come from the mock through the providers, so their signatures and ids are ones that it can check. */
async function converse(turns: Plan<typeof turnPlan>[], models: Model[], play: (step: Plan<typeof stepPlan>) => void) {
  let [context, seq, turn] = [[] as Entry[], 0, ""];
  const append = (body: object): void => {
    context = extendContext(
      context,
      JSON.parse(JSON.stringify({ ...(body as EntryBody), seq: ++seq, hash: "", turn, at: 0 })),
    );
  };
  const stored = (list: Plan<typeof files>) => list.map((file) => ({ ...file, bytes: 3 }));
  const loaded = (file: StoredAttachment) =>
    [file, { ...file, type: "file", data: file.mediaType === "image/png" ? PNG : Buffer.from("a,b") }] as const;
  const message = { type: "message", sentAt: 0, timeZone: "UTC" };

  for (const [n, plan] of turns.entries()) {
    turn = `t${n}`;
    append({ ...message, role: "request", id: turn, text: plan.text, attachments: stored(plan.files) });
    for (const step of plan.steps) {
      const model = models[step.by]!;
      const messages = messagesOf(context, new Map(attachmentsOf(context).slice(-5).map(loaded)));
      play(step);
      const toolChoice = step.offers.length > 0 ? step.toolChoice : "auto";
      const generation = await ask(model, { messages, tools: step.offers, toolChoice, output: step.output });
      const reply = replyOf(generation, { model: modelLabel(model), task: { at: { seq } }, limits: LIMITS } as any);
      append({ type: "reply", step: 1, ...reply });
      for (const [index, { id: callId, tool }] of [...callsOf(reply).entries()].reverse()) {
        const { outcome, files = [] } = step.calls[index] ?? {};
        if (outcome) append({ type: "outcome", callId, tool, ...outcome, attachments: stored(files) });
      }
      if (step.after === "steer") append({ ...message, role: "steer", id: `s${seq}`, text: step.text });
      if (step.after === "notice") append({ type: "notice", text: "Try again." });
      if (step.after === "time") append({ type: "time", timeZone: "Asia/Tokyo" });
      const cut = step.after === "compact" && planCut(context, { tokens: 300, bytes: 1e6 }, turn);
      if (cut) append({ type: "compaction", method: "summarize", summary: step.text, ...cut });
    }
    append({ type: "turn_end", steps: 1, usage: NO_USAGE, error: plan.reason && { reason: plan.reason, message: "" } });
  }
}

test("whatever the journal holds and whichever models wrote it, no profile's request is refused", async () => {
  let next: Plan<typeof stepPlan>;
  const respond = ({ tools, modelId }: MockRequest): MockReply => ({
    text: next.text,
    reasoning: next.reasoning.filter((each) => typeof each === "string" || /claude|^arn|openrouter/.test(modelId)),
    calls: next.calls.map(({ tool, id, arguments: raw }) => ({
      tool: tools[tool as number] ?? `${tool}.`,
      id,
      arguments: raw,
    })),
  });
  const mocks = Object.fromEntries(
    await Promise.all(FLAVOURS.map(async (flavour) => [flavour, await startMock(respond, { flavour })] as const)),
  );
  const models = [
    ...ON_BEDROCK.map(([id, options]) => bedrock(id, { endpoint: mocks.openai!.url, ...options })),
    ...ON_OPENAI.map(([flavour, id]) => openaiCompatible(id, { baseURL: `${mocks[flavour]!.url}/v1`, apiKey: "k" })),
  ];
  const anyModel = fc.noBias(fc.constantFrom(...models));

  for (const [seed, model] of models.entries()) {
    const property = fc.asyncProperty(
      fc.array(turnPlan, { minLength: 2, maxLength: 4 }),
      anyModel,
      async (turns, other) => {
        await converse(turns, [model, model, other], (step) => {
          next = step;
        });
        // A provider learns from a refusal and asks again, so success alone would not show that there was none.
        expect(Object.values(mocks).flatMap(({ refusals }) => refusals.map(({ message }) => message))).toEqual([]);
      },
    );
    await fc.assert(property, { seed, numRuns: 2, endOnFailure: true });
  }
  expect(Object.values(mocks).flatMap(({ requests }) => requests).length).toBeGreaterThan(300);
});

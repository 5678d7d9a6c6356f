import { once } from "node:events";
import http2 from "node:http2";
import type { AddressInfo } from "node:net";
import { type MockFlavour, type MockModel, startMockModel } from "outlast/testing";
import { expect, onTestFinished } from "vitest";
import type { JsonObject } from "../../core/base/json.ts";
import { type BedrockOptions, bedrock } from "../../core/define/bedrock.ts";
import { type Generation, type Model, ModelError, type Prompt, type PromptMessage } from "../../core/define/model.ts";
import { openModel } from "../../models/index.ts";
import { FLAVOURS as SERVERS } from "../../testing/mock/openai/flavours.ts";

export const CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
export const NOVA = "us.amazon.nova-pro-v1:0";
export const LLAMA = "us.meta.llama4-scout-17b-instruct-v1:0";
export const FLAVOURS = Object.keys(SERVERS) as MockFlavour[];
export const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

export const PATIENT = { timeout: 30_000, interval: 10 };

type MockArguments = Parameters<typeof startMockModel>;

export async function startMock(...args: MockArguments) {
  const mock = await startMockModel(...args);
  onTestFinished(() => mock.close());
  return mock;
}

/** For what the mock cannot be told to do. */
export async function startHttp2(
  serve: (request: http2.Http2ServerRequest, response: http2.Http2ServerResponse) => void,
  options: http2.ServerOptions = {},
) {
  const sessions: http2.ServerHttp2Session[] = [];
  const server = http2.createServer(options, serve).on("session", (session) => sessions.push(session));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const session of sessions) session.destroy();
    server.close();
  });
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, sessions };
}

export async function onBedrock(
  behaviour: MockArguments[0],
  { id = CLAUDE, server, ...options }: BedrockOptions & { id?: string; server?: MockArguments[1] } = {},
) {
  const mock = await startMock(behaviour, server);
  const model = bedrock(id, { endpoint: mock.url, ...options });
  return { mock, model, body: (n = -1): any => mock.requests.at(n)!.body };
}

export function tool(name: string, schema: JsonObject = { type: "object", properties: {} }) {
  return { name, description: `The tool ${name}.`, schema };
}

export function user(text: string): PromptMessage & { role: "user" } {
  return { role: "user", parts: [{ type: "text", text }] };
}

/** The messages that follow when `parts` are journalled and each call is answered. */
export function step(model: string, parts: Generation["parts"], prefix = "c"): PromptMessage[] {
  const stored = parts.map((part, n) =>
    part.type === "call" ? { ...part, id: `${prefix}${n}`, input: JSON.parse(part.arguments || "{}") } : part,
  );
  const results = stored.flatMap((part) =>
    part.type === "call" ? [{ type: "result" as const, id: part.id, isError: false, content: "done", files: [] }] : [],
  );
  return JSON.parse(
    JSON.stringify([
      { role: "assistant", model, parts: stored },
      { role: "user", parts: results },
    ]),
  );
}

export function call(name: string, providerId?: string): Generation["parts"][number] {
  return { type: "call", tool: name, arguments: "{}", ...(providerId && { providerId }) };
}

export async function ask(
  model: Model,
  prompt: Partial<Prompt> = {},
  { signal = new AbortController().signal, onText = (_: string): void => {} } = {},
) {
  const streamed = { text: "", reasoning: "" };
  const { generate } = await openModel(model);
  const generation = await generate(
    { system: "Be brief.", messages: [user("Hello")], tools: [], toolChoice: "auto", ...prompt },
    {
      signal,
      onAlive: () => {},
      onDelta(kind, text) {
        streamed[kind] += text;
        onText(text);
      },
    },
  );
  return { ...generation, streamed };
}

export async function failure(attempt: Promise<unknown>): Promise<ModelError> {
  const outcome = await attempt.catch((error: unknown) => error);
  if (outcome instanceof ModelError) return outcome;
  throw new Error(`Expected a ModelError, got ${outcome instanceof Error ? outcome.stack : JSON.stringify(outcome)}`);
}

/** Aborts a request once the mock has it. It must end with the signal's reason, and the mock must see it go. */
export async function expectAbort({ mock, model }: { mock: MockModel; model: Model }) {
  const [control, reason] = [new AbortController(), new Error("idle")];
  const outcome = ask(model, { tools: [tool("a")] }, { signal: control.signal }).catch((error) => error);
  await expect.poll(() => mock.requests.length, PATIENT).toBe(1);
  control.abort(reason);
  expect(await outcome).toBe(reason);
  await expect.poll(() => mock.requests[0]!.signal.aborted, PATIENT).toBe(true);
}

export function textOf({ parts }: Pick<Generation, "parts">, type: "text" | "reasoning" = "text"): string {
  return parts.map((part) => (part.type === type ? part.text : "")).join("");
}

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((done) => {
    resolve = done;
  });
  return { promise, resolve };
}

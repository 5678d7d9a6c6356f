import { BedrockRuntimeClient, ConverseCommand, ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime";
import { type MockBehaviour, type MockModelOptions, startMockModel } from "outlast/testing";
import { onTestFinished } from "vitest";

export const CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
export const NOVA = "us.amazon.nova-pro-v1:0";

const blocks = (content: any[]) => content.map((block) => (typeof block === "string" ? { text: block } : block));
export const user = (...content: any[]) => ({ role: "user", content: blocks(content) });
export const assistant = (...content: any[]) => ({ role: "assistant", content: blocks(content) });
export const use = (toolUseId: string, more = {}) => ({ toolUse: { toolUseId, name: "look", input: {}, ...more } });
export const result = (toolUseId: string, more = {}) => ({
  toolResult: { toolUseId, content: [{ text: "ok" }], ...more },
});
export const tool = (more = {}) => ({ toolSpec: { name: "look", inputSchema: { json: { type: "object" } }, ...more } });
export const toolConfig = { tools: [tool()] };
export const cachePoint = { cachePoint: { type: "default" } };

/** A mock for the current test, and the real SDK pointed at it. */
export async function start(behaviour: MockBehaviour = () => "Hello.", options?: MockModelOptions) {
  const mock = await startMockModel(behaviour, options);
  const client = new BedrockRuntimeClient({ endpoint: mock.url, maxAttempts: 1 });
  onTestFinished(async () => {
    client.destroy();
    await mock.close();
  });
  const full = (input: object): any => ({ modelId: CLAUDE, messages: [user("Hi")], ...input });
  const converse = (input = {}): Promise<any> => client.send(new ConverseCommand(full(input)));
  const open = async (input = {}, abortSignal?: AbortSignal): Promise<AsyncIterable<any>> =>
    (await client.send(new ConverseStreamCommand(full(input)), { abortSignal })).stream!;
  async function stream(input = {}) {
    const events: any[] = [];
    let error: any;
    try {
      for await (const event of await open(input)) events.push(event);
    } catch (thrown) {
      error = thrown;
    }
    const deltas = events.flatMap((event) => event.contentBlockDelta?.delta ?? []);
    const text = deltas.map((delta) => delta.text ?? "").join("");
    const stop = events.find((event) => event.messageStop)?.messageStop.stopReason;
    return { events, deltas, text, stop, metadata: events.at(-1)?.metadata, error };
  }
  const post = (path: string, body: unknown) =>
    fetch(mock.url + path, {
      method: "POST",
      headers: { authorization: "Bearer test" },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
  return { mock, client, converse, open, stream, post };
}

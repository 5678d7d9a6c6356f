// The two steps of a bare loop, for the floor and DBOS. The transcript is in this process's memory and nowhere else.
import { BedrockRuntimeClient, ConverseStreamCommand, type Message } from "@aws-sdk/client-bedrock-runtime";
import { DESCRIPTION, INSTRUCTIONS, MODEL, record } from "./task.ts";

export interface Call {
  id: string;
  input: { n: number };
}

export interface Reply {
  text: string;
  call?: Call;
}

const CACHE_POINT = { cachePoint: { type: "default" } } as const;
const SCHEMA = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
const TOOL = { toolSpec: { name: "lookup", description: DESCRIPTION, inputSchema: { json: SCHEMA } } };

// By default the SDK would open a connection for each request.
const bedrock = new BedrockRuntimeClient({ requestHandler: { disableConcurrentStreams: false } });
const transcripts = new Map<string, Message[]>();

export async function askModel(runId: string, question: string): Promise<Reply> {
  const transcript = transcripts.get(runId) ?? [{ role: "user", content: [{ text: question }] }];
  const { stream = [] } = await bedrock.send(requestFor(transcript));
  let [text, id, json] = ["", "", ""];
  for await (const { contentBlockStart, contentBlockDelta } of stream) {
    id ||= contentBlockStart?.start?.toolUse?.toolUseId ?? "";
    json += contentBlockDelta?.delta?.toolUse?.input ?? "";
    text += contentBlockDelta?.delta?.text ?? "";
  }
  if (!id) {
    transcripts.delete(runId);
    return { text };
  }
  const input = JSON.parse(json);
  transcript.push({ role: "assistant", content: [{ toolUse: { toolUseId: id, name: "lookup", input } }] });
  transcripts.set(runId, transcript);
  return { text, call: { id, input } };
}

export async function lookUp(runId: string, { id, input }: Call): Promise<ReturnType<typeof record>> {
  const result = record(input);
  const toolResult = { toolUseId: id, content: [{ json: result }], status: "success" as const };
  transcripts.get(runId)?.push({ role: "user", content: [{ toolResult }] });
  return result;
}

/** The request that Outlast makes, with the same cache points. */
function requestFor(transcript: Message[]): ConverseStreamCommand {
  return new ConverseStreamCommand({
    modelId: MODEL,
    system: [{ text: INSTRUCTIONS }, CACHE_POINT],
    messages: transcript.map((message, index) =>
      message.role === "user" && index >= transcript.length - 3
        ? { ...message, content: [...(message.content ?? []), CACHE_POINT] }
        : message,
    ),
    inferenceConfig: { maxTokens: 8192 },
    toolConfig: { tools: [TOOL, CACHE_POINT] },
  });
}

import { createServer, type ServerResponse } from "node:http";
import { SendMessageRequest, type StreamResponse, Task, TaskState } from "@a2a-js/sdk";
import { ClientFactory, ClientFactoryOptions, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { Client as NewClient, StreamableHTTPClientTransport as NewTransport } from "@modelcontextprotocol/client";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as OldTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createGateway, type GatewayOptions } from "outlast/gateway";
import type { Defer } from "../support/harness.ts";
import { listening, newId } from "./support.ts";

/** The bearer is the user's id. Those whose id starts with "boss" may approve their own calls. */
export const POLICY: Partial<GatewayOptions> = {
  auth: (request) => ({ id: request.headers.get("authorization")!.slice("Bearer ".length) }),
  mayApprove: ({ user }) => user.id.startsWith("boss"),
  limits: { messagesPerMinute: 1000, requestsPerMinute: 5000 },
};

/** `restart` cuts every connection, and puts a new gateway with a new client at the same address. */
export async function restartable(defer: Defer, addClient: () => Promise<GatewayOptions["client"]>) {
  const errors: unknown[] = [];
  const open = async () =>
    createGateway({ ...POLICY, agents: ["agent"], client: await addClient(), onError: (error) => errors.push(error) });
  let gateway = await open();
  const unfinished = new Set<ServerResponse>();
  const server = createServer((request, response) => {
    unfinished.add(response.on("close", () => unfinished.delete(response)));
    return gateway.listener(request, response);
  });
  return {
    url: await listening(defer, server),
    errors,
    async restart() {
      const [old, next] = [gateway, await open()];
      // Idle connections stay, or a client might send its next request on one before it notices the cut.
      for (const response of unfinished) response.destroy();
      old.close();
      gateway = next;
    },
  };
}

export function a2aClient(url: string, user: string, agent = "agent") {
  const fetchImpl: typeof fetch = (to, init) =>
    fetch(to, { ...init, headers: { ...init?.headers, authorization: `Bearer ${user}` } });
  const transports = [new JsonRpcTransportFactory({ fetchImpl })];
  const options = ClientFactoryOptions.createFrom(ClientFactoryOptions.default, { transports });
  return new ClientFactory(options).createFromUrl(`${url}/agents/${agent}/a2a`);
}

export function said(parts: string | object[], fields: object = {}, configuration: object = {}) {
  const own = typeof parts === "string" ? [{ text: parts }] : parts;
  return SendMessageRequest.fromJSON({
    message: { messageId: newId(), role: "ROLE_USER", parts: own, ...fields },
    configuration,
  });
}

/** A task as it is on the wire, with its state's short name. */
export function plain(task: any): any {
  return { ...(Task.toJSON(task) as object), state: stateName(task.status.state) };
}

/** What a client shows after each event of a stream. */
export async function* shownBy(events: AsyncIterable<StreamResponse>) {
  const shown = { id: "", state: "", text: "" };
  const textOf = (parts: any[] = []) => parts.map(({ content }) => content.value).join("");
  for await (const { payload } of events) {
    if (payload?.$case === "task")
      Object.assign(shown, { id: payload.value.id, text: textOf(payload.value.artifacts[0]?.parts) });
    if (payload?.$case === "artifactUpdate")
      shown.text = (payload.value.append ? shown.text : "") + textOf(payload.value.artifact?.parts);
    else if (payload?.$case !== "message") shown.state = stateName(payload!.value.status!.state);
    yield { ...shown };
  }
}

export async function lastOf<T>(items: AsyncIterable<T>): Promise<T> {
  let last: T | undefined;
  for await (last of items);
  return last!;
}

const stateName = (state: TaskState) => TaskState[state].replace("TASK_STATE_", "").toLowerCase();

export const MCP_CLIENTS = ["1.x", "2.x", "2.x in 2026"] as const;

/** `ask` has one shape for both SDKs. With `elicit`, the client declares elicitation and answers with that. */
export async function mcpClient(
  defer: Defer,
  kind: (typeof MCP_CLIENTS)[number],
  {
    url,
    user,
    elicit,
    extensions,
    modes = {},
  }: { url: string; user: string; elicit?: (params: any) => any; extensions?: any[]; modes?: object },
) {
  const [info, capabilities] = [{ name: "test", version: "1" }, elicit ? { elicitation: modes } : {}];
  const at = [
    new URL(`${url}/agents/agent/mcp`),
    { requestInit: { headers: { authorization: `Bearer ${user}` } } },
  ] as const;
  const isOld = kind === "1.x";
  const versionNegotiation = { mode: kind === "2.x" ? "legacy" : "auto" } as const;
  const client: any = isOld
    ? new OldClient(info, { capabilities })
    : new NewClient(info, { capabilities, versionNegotiation, extensions });
  if (elicit)
    client.setRequestHandler(isOld ? ElicitRequestSchema : "elicitation/create", ({ params }: any) => elicit(params));
  await client.connect(isOld ? new OldTransport(...at) : new NewTransport(...at));
  defer(() => client.close());
  const { tools } = await client.listTools();
  const ask = (args: object, options: object = {}): Promise<any> =>
    client.callTool({ name: "ask", arguments: args }, ...(isOld ? [undefined, options] : [options]));
  return { client, tools, ask };
}

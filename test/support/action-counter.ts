import { once } from "node:events";
import { connect, createServer, type IncomingHttpHeaders, type ServerHttp2Session } from "node:http2";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import proto, { type temporal } from "@temporalio/proto";

const { RespondWorkflowTaskCompletedRequest: TaskCompleted } = proto.temporal.api.workflowservice.v1;

const BILLED_REQUESTS: Record<string, string[]> = {
  StartWorkflowExecution: ["starts"],
  ExecuteMultiOperation: ["starts", "updates"],
  UpdateWorkflowExecution: ["updates"],
  SignalWorkflowExecution: ["signals"],
  SignalWithStartWorkflowExecution: ["signals"],
  QueryWorkflow: ["queries"],
  RecordActivityTaskHeartbeat: ["heartbeats"],
};

const BILLED_COMMANDS: Partial<Record<keyof temporal.api.command.v1.ICommand, string[]>> = {
  scheduleActivityTaskCommandAttributes: ["activities"],
  startTimerCommandAttributes: ["timers"],
  upsertWorkflowSearchAttributesCommandAttributes: ["upserts"],
  modifyWorkflowPropertiesCommandAttributes: ["upserts"],
  signalExternalWorkflowExecutionCommandAttributes: ["signals"],
  continueAsNewWorkflowExecutionCommandAttributes: ["starts"],
  startChildWorkflowExecutionCommandAttributes: ["starts", "starts"],
};

export interface Bill {
  actions: number;
  /** The Actions of each kind. */
  kinds: Record<string, number>;
  /** These are no Actions, but they load the server. */
  describes: number;
}

export type ActionCounter = Awaited<ReturnType<typeof startActionCounter>>;

/**
 * A proxy before a Temporal server that counts what Temporal Cloud would bill. In doubt it counts more: each local
 * activity and memo upsert, and a start with every update-with-start. It does not see retries that the server makes.
 */
export async function startActionCounter(target: string) {
  const open = () => connect(`http://${target}`, { peerMaxConcurrentStreams: 1000 }).on("error", () => {});
  let upstream = open();
  const sessions = new Set<ServerHttp2Session>();
  const requests: { method: string; body: Buffer; kinds: string[] }[] = [];
  const server = createServer().on("session", (session) => sessions.add(session));
  server.on("stream", async (stream, headers: IncomingHttpHeaders) => {
    const method = String(headers[":path"]).split("/").at(-1) ?? "";
    const sent = await buffer(stream.on("error", () => {})).catch(() => undefined);
    if (!sent || stream.destroyed || !server.listening) return;
    // Temporal retires a connection after five minutes.
    if (upstream.closed || upstream.destroyed) upstream = open();
    const body = sent[0] === 1 ? gunzipSync(sent.subarray(5)) : sent.subarray(5);
    requests.push({ method, body, kinds: billedIn(method, body) });
    const request = upstream.request(headers).on("error", () => stream.close(2));
    let trailers = {};
    request.on("trailers", (given) => (trailers = given));
    request.on("response", (response) => {
      if (stream.destroyed || stream.closed) return;
      const endStream = "grpc-status" in response;
      stream.respond(response, { endStream, waitForTrailers: !endStream });
      if (!endStream) request.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    stream.on("close", () => request.close(8));
    request.end(sent);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The bill so far of one conversation. Its id is in each of its requests, or in their task token. */
    billOf({ workflowId }: { workflowId: string }): Bill {
      const own = requests.filter(({ body }) => body.includes(workflowId));
      const billed = own.flatMap(({ kinds }) => kinds);
      const kinds: Bill["kinds"] = {};
      for (const kind of billed.sort()) kinds[kind] = (kinds[kind] ?? 0) + 1;
      const describes = own.filter(({ method }) => method === "DescribeWorkflowExecution").length;
      return { actions: billed.length, kinds, describes };
    },
    close(): void {
      server.close();
      for (const session of [...sessions, upstream]) session.destroy();
    },
  };
}

function billedIn(method: string, body: Buffer): string[] {
  if (method !== "RespondWorkflowTaskCompleted") return BILLED_REQUESTS[method] ?? [];
  return TaskCompleted.decode(body).commands.flatMap((command) => {
    if (command.recordMarkerCommandAttributes?.markerName === "core_local_activity") return ["activities"];
    return Object.entries(BILLED_COMMANDS).flatMap(([name, kinds]) =>
      command[name as keyof typeof command] ? kinds : [],
    );
  });
}

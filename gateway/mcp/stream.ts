// The stream of a call that waits. A client from before 2026 resumes one that broke, at any gateway, by its event's id.
import { z } from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import { parseBody } from "../body.ts";
import { errorFrame } from "../json-rpc.ts";
import { checked, type RouteContext } from "../route.ts";
import { eventStream } from "../sse.ts";

/** The official clients try twice, each after this long. */
const RETRY_MS = 3000;

const rpcId = z.union([z.string(), z.number()]);
const pointSchema = z.object({ id: rpcId, taskId: z.string(), progressToken: rpcId.optional() });

/** All that a gateway needs to go on with a call. It holds no secret, since a task's id works only for its owner. */
export type ResumePoint = z.infer<typeof pointSchema>;

/** The call that a `Last-Event-ID` stands for. */
export function resumedCall(eventId: string): { message: JsonObject; taskId: string } {
  const point = parseBody(Buffer.from(eventId, "base64url").toString());
  const { id, taskId, progressToken } = checked(pointSchema, point, "Last-Event-ID");
  const params = { name: "ask", ...(progressToken !== undefined && { _meta: { progressToken } }) };
  return { taskId, message: { jsonrpc: "2.0", id, method: "tools/call", params } };
}

/** Puts the SDK's stream under the gateway's limits. Each of its chunks is one whole event. */
export function relay(
  context: RouteContext,
  body: ReadableStream<Uint8Array>,
  { id, resumable }: { id: unknown; resumable: Promise<ResumePoint> },
): Response {
  const reader = body.getReader();
  const stop = (): void => void reader.cancel().catch(context.options.onError);
  let point: ResumePoint | undefined;
  try {
    return eventStream(context, {
      // An error would end the call, which can go on at the next gateway.
      lastFrame: (problem) => (point && problem.code === "unavailable" ? ": stopping\n\n" : errorFrame(id, problem)),
      async *frames(signal) {
        signal.addEventListener("abort", stop, { once: true });
        const first = reader.read();
        point = await Promise.race([resumable, first.then(() => undefined)]);
        if (point)
          yield `id: ${Buffer.from(JSON.stringify(point)).toString("base64url")}\nretry: ${RETRY_MS}\ndata: \n\n`;
        for (let read = await first; !read.done; read = await reader.read()) yield Buffer.from(read.value).toString();
      },
    });
  } catch (error) {
    stop();
    throw error;
  }
}

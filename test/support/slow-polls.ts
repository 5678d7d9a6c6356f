import { once } from "node:events";
import { connect, createServer } from "node:http2";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { Defer } from "./harness.ts";

/** A way to Temporal on which history polls wait for `release`, as they do when a server sheds load. */
export async function withSlowPolls(address: string, release: Promise<unknown>, defer: Defer) {
  const upstream = connect(`http://${address}`).on("error", () => {});
  const answered: string[] = [];
  const server = createServer().on("stream", async (stream, headers) => {
    const method = String(headers[":path"]).split("/").at(-1)!;
    stream.on("error", () => {});
    const body = await buffer(stream).catch(() => Buffer.alloc(0));
    // Reading a record, such as the task queue's encryption, is no poll.
    if (method === "GetWorkflowExecutionHistory" && !body.includes("outlast:")) await release;
    if (stream.destroyed) return;
    const request = upstream.request(headers).on("error", () => {});
    let trailers = {};
    request.on("trailers", (sent) => (trailers = sent));
    request.on("response", (response) => {
      answered.push(method);
      if (stream.destroyed) return;
      const isBare = "grpc-status" in response;
      stream.respond(response, { endStream: isBare, waitForTrailers: !isBare });
      if (!isBare) request.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    request.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => {
    server.close();
    upstream.destroy();
  });
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, answered };
}

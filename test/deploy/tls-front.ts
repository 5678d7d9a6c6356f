import { once } from "node:events";
import { connect, createSecureServer, type ServerHttp2Session } from "node:http2";
import type { AddressInfo } from "node:net";
import type { TLSSocket } from "node:tls";
import { generate } from "selfsigned";
import type { Defer } from "../support/harness.ts";

export const SERVER_NAME = "temporal.test";

export async function makeCertificates(serverName = SERVER_NAME) {
  const make = (name: string, options: Parameters<typeof generate>[1]) =>
    generate([{ name: "commonName", value: name }], { keyType: "ec", algorithm: "sha256", ...options });
  const authority = { extensions: [{ name: "basicConstraints" as const, cA: true, critical: true }] };
  const [ca, stranger] = await Promise.all([make("Authority", authority), make("Stranger", authority)]);
  const leaf = async (name: string) => {
    const extensions = [{ name: "subjectAltName" as const, altNames: [{ type: 2 as const, value: name }] }];
    const { cert, private: key } = await make(name, { extensions, ca: { cert: ca.cert, key: ca.private } });
    return { cert, key };
  };
  return { ca: ca.cert, stranger: stranger.cert, server: await leaf(serverName), client: await leaf("client.test") };
}

/** Stands before a Temporal server as a hosted one's front does: it wants a client certificate and an API key. */
export async function startTlsFront(
  target: string,
  {
    ca,
    server: own,
    apiKey,
    defer,
  }: { ca: string; server: { cert: string; key: string }; apiKey: string; defer: Defer },
) {
  const upstream = connect(`http://${target}`, { peerMaxConcurrentStreams: 1000 });
  const server = createSecureServer({ ...own, ca, requestCert: true, rejectUnauthorized: true });
  const sessions = new Set<ServerHttp2Session>();
  const passed: { method: string; client: unknown }[] = [];
  let isDown = false;
  server.on("session", (session) => sessions.add(session));
  server.on("stream", (stream, headers) => {
    stream.on("error", () => {});
    const refusal = isDown ? 14 : headers.authorization !== `Bearer ${apiKey}` && 16;
    if (refusal) {
      const status = { "grpc-status": refusal, "grpc-message": "Not now, or not you." };
      return stream.respond({ "content-type": "application/grpc", ...status }, { endStream: true });
    }
    const client = (stream.session!.socket as TLSSocket).getPeerCertificate().subject.CN;
    passed.push({ method: headers[":path"]!.split("/").at(-1)!, client });
    const request = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => stream.close(2));
    let trailers = {};
    request.on("trailers", (given) => {
      trailers = given;
    });
    request.on("response", (answer) => {
      if (stream.destroyed || stream.closed) return;
      const endStream = "grpc-status" in answer;
      stream.respond(answer, { endStream, waitForTrailers: !endStream });
      if (!endStream) request.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    stream.on("close", () => request.close(8)).pipe(request);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  defer(() => {
    server.close();
    for (const session of [...sessions, upstream]) session.destroy();
  });
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    passed,
    setDown(down: boolean) {
      isDown = down;
    },
  };
}

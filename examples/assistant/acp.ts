import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Client } from "outlast/client";
import { createGateway } from "outlast/gateway";
import type { SignIn } from "./sign-in.ts";

/** Serves the assistant until this process exits, and resolves to the URL of its ACP socket. */
export async function serveAssistant(client: Client, signIn: SignIn): Promise<string> {
  const gateway = createGateway({
    client,
    agents: ["assistant"],
    // The token goes on to the content server, which shows each user only their own posts.
    auth: (request) => signIn.verify(request.headers.get("authorization")?.replace(/^Bearer /i, "") ?? ""),
  });
  const server = createServer(gateway.listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  return `ws://127.0.0.1:${(server.address() as AddressInfo).port}/agents/assistant/acp`;
}

import { createServer, type Server } from "node:http";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import type { Client } from "outlast/client";
import { createGateway } from "outlast/gateway";

const PAGE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Travel desk</title>
<div id="app"></div><script type="module" src="/app.js"></script></html>`;

/** The app, with the gateway under /api. With no `auth`, the gateway takes only callers on this machine. */
export async function appServer(client: Client): Promise<Server> {
  const gateway = createGateway({ client, agents: ["travel"], basePath: "/api" });
  const entryPoints = [fileURLToPath(new URL("app.tsx", import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", jsx: "automatic", write: false });
  return createServer((request, response) => {
    if (request.url?.startsWith("/api/")) return gateway.listener(request, response);
    const [type, body] = request.url === "/app.js" ? ["text/javascript", outputFiles[0]?.text] : ["text/html", PAGE];
    return response.writeHead(200, { "content-type": type }).end(body);
  });
}

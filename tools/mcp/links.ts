// The built-in tool with which a model reads a resource that a result has linked to.
import { z } from "zod";
import { ToolError } from "../../core/base/errors.ts";
import { isJsonObject, type JsonObject } from "../../core/base/json.ts";
import { READ_RESOURCE } from "../../core/base/names.ts";
import type { Agent } from "../../core/define/agent.ts";
import { defineTool } from "../../core/define/tool.ts";
import { type Links, linkHash } from "../../core/wire/paused.ts";
import { callOf } from "../call.ts";
import { type ServedTool, toolSpecOf } from "../spec.ts";
import type { Server } from "./server.ts";
import type { Caller } from "./transport/bearers.ts";

/** A link's hash takes 19 bytes beside the result, so the links of a call take a twentieth of its room at most. */
const ROOM_FOR_EACH = 400;
const NOT_LINKED =
  "No result in this conversation links to that uri. Copy it exactly from a result, or call that result's tool again.";

export function linksIn(
  { content }: JsonObject,
  { server, room }: { server: string; room: number },
): Links | undefined {
  const uris = [content ?? []]
    .flat()
    .flatMap((block) =>
      isJsonObject(block) && block.type === "resource_link" && typeof block.uri === "string" ? block.uri : [],
    );
  const hashes = [...new Set(uris)].slice(0, Math.ceil(room / ROOM_FOR_EACH)).map(linkHash);
  return hashes.length > 0 ? { server, hashes } : undefined;
}

/** It asks the server that gave the link, and never fetches an address itself. */
export async function readResourceTool(
  servers: readonly Server[],
  { caller, agent }: { caller: Caller; agent: Agent },
): Promise<ServedTool> {
  const tool = defineTool({
    description: "Read a resource that a tool's result has linked to.",
    input: z.object({ uri: z.string().describe("The link's uri, exactly as the result has it.") }),
    effect: "read",
    async run({ uri }, context) {
      const given = (await callOf(context)?.givenLinks())?.findLast(({ hashes }) => hashes.includes(linkHash(uri)));
      const server = servers.find(({ name }) => name === given?.server);
      if (!server) throw new ToolError(NOT_LINKED);
      return server.read(uri, { caller, context });
    },
  });
  const spec = await toolSpecOf(READ_RESOURCE, tool, agent, READ_RESOURCE);
  // As an MCP tool, it is sent the actor's token.
  return { tool, spec: { ...spec, policy: { ...spec.policy, mcp: { server: "", tool: READ_RESOURCE } } } };
}

import { DEFAULTS } from "../../core/base/defaults.ts";
import { type JsonObject, withoutUndefined } from "../../core/base/json.ts";
import { toMs } from "../../core/base/time.ts";
import { checkTools } from "../../core/checks/config.ts";
import type { Agent } from "../../core/define/agent.ts";
import type { AnyTool } from "../../core/define/tool.ts";
import { withLongNumbers } from "../schema/index.ts";
import { type ServedTool, toolSpecOf } from "../spec.ts";
import { withInjected, withoutArguments } from "./inject.ts";
import { effectOfListed, type Listed } from "./listing.ts";
import type { Server } from "./server.ts";
import type { Caller } from "./transport/bearers.ts";
import { numberToSend } from "./transport/messages.ts";
import { isHidden } from "./withhold.ts";

interface NamedTool {
  server: Server;
  listed: Listed;
  /** What it is called here, which a clash makes differ from the server's name for it. */
  name: string;
}

/** Makes an ordinary tool of a listed one, for one caller. It throws if the tool cannot be used. */
export async function toolOf(
  { server, listed, name }: NamedTool,
  { caller, agent }: { caller: Caller; agent: Agent },
): Promise<ServedTool> {
  if (listed.problem) throw new Error(listed.problem);
  const { defaults, tools = {}, inject: everywhere } = server.options;
  const { inject: own = {}, ...overrides } = (Object.hasOwn(tools, listed.name) && tools[listed.name]) || {};
  const inject = { ...everywhere, ...own };
  const { schema, found } = withoutArguments(listed.inputSchema, Object.keys(inject));
  const filled = [...new Set([...found, ...Object.keys(own)])];

  const { repeatable, ...general } = defaults ?? {};
  const effect = effectOfListed(listed, server.options);
  const tool: AnyTool = {
    description: listed.description,
    effect,
    ...(repeatable && effect !== "read" && !overrides.key && { repeatable }),
    ...withoutUndefined(general),
    // `needsApproval: undefined` for one tool must not undo the server's default.
    ...withoutUndefined(overrides),
    input: schema,
    hidden: isHidden(server.options, listed),
    run: (input, context) => {
      const exact = withLongNumbers(schema, input as JsonObject, numberToSend) as JsonObject;
      const sent = withInjected(exact, { inject, filled, actor: context.actor });
      return server.call(listed, sent, { caller, context });
    },
  };
  checkTools({ [name]: tool }, "tools");
  const spec = await toolSpecOf(name, tool, agent, `tools.${name}`);
  const task = listed.task && { taskMs: toMs(tool.timeout ?? DEFAULTS.mcp.taskTimeout) };
  const mcp = { server: server.name, tool: listed.name };
  const undo = spec.undo && { undo: { ...spec.undo, mcp } };
  return { tool, spec: { ...spec, ...task, ...undo, policy: { ...spec.policy, mcp } } };
}

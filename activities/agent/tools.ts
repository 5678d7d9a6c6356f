import { jsonBytes } from "../../core/base/json.ts";
import { SIZES } from "../../core/base/sizes.ts";
import { causeOf } from "../../core/base/text.ts";
import type { ToolSpec } from "../../core/journal/spec.ts";
import type { HandedBack, ToolsTask } from "../../core/wire/activities.ts";
import { toolQueryOf } from "../call/call.ts";
import { expectedFailure, logDetail } from "../failures.ts";
import { withHeartbeat } from "../heartbeat.ts";
import type { Services } from "../services.ts";
import { noSuchAgent } from "./agents.ts";

/** The specs of those named tools that the actor's model may use, as many as an agent's spec could hold. */
export function loadTools(services: Services, task: ToolsTask): Promise<{ tools: ToolSpec[] } | HandedBack> {
  return withHeartbeat(async ({ signal }) => {
    const served = services.agents.get(task.agent);
    if (!served) return noSuchAgent(services.agents, task.agent);
    try {
      const catalogue = await served.catalogueFor(toolQueryOf(services, task, signal), task.clashes);
      let left: number = SIZES.agent;
      const tools = (await catalogue.load(task.names)).filter((tool) => {
        left -= jsonBytes(tool);
        return left >= 0;
      });
      return { tools };
    } catch (error) {
      logDetail("warn", "The tools could not be loaded", causeOf(error), error);
      throw expectedFailure({ message: causeOf(error, 1500) });
    }
  });
}

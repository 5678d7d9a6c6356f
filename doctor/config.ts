import { hasChoices } from "../activities/agent/spec.ts";
import { createActivities } from "../activities/index.ts";
import { checkConfig } from "../core/checks/config.ts";
import { subAgentOf, withSubAgents } from "../core/define/agent-tool.ts";
import type { Config } from "../core/define/config.ts";
import { type Model, modelLabel } from "../core/define/model.ts";
import { choosesModel, everyModelOf } from "../core/define/variants.ts";
import { totalTokens } from "../core/journal/usage.ts";
import { loadConfig } from "../workers/load-config.ts";
import { worstCaseCost } from "./cost.ts";
import { examine, type Finding } from "./finding.ts";
import { examineServers } from "./mcp.ts";
import { probeModel } from "./probe-model.ts";
import { withStores } from "./stores.ts";

/** Checks the config as a worker would at its start, then tries each model and MCP server, and prices each agent. */
export async function examineConfig(path: string | undefined): Promise<Finding[]> {
  let agents: Config["agents"] = {};
  const loaded = await examine("config", async () => {
    const config = await loadConfig(path);
    checkConfig(config);
    await withStores({ namespace: "default" }, (stores) => createActivities(config, stores));
    agents = withSubAgents(config).agents;
    return `agents: ${Object.keys(agents).join(", ")}`;
  });
  const servers = examineServers(agents);
  const models = await Promise.all(distinct(Object.values(agents).flatMap(everyModelOf)).map(examineModel));
  const costs = Object.entries(agents).map(([name, agent]): Finding => {
    if (hasChoices(agent)) {
      const untried = choosesModel(agent) ? " The models that it returns were not tried." : "";
      const detail = `unknown, since a function chooses its model or its limits for each turn.${untried}`;
      return { subject: `cost of ${name}`, status: "info", detail };
    }
    const cost = worstCaseCost(agent);
    const delegates = Object.values(agent.tools ?? {}).some((tool) => subAgentOf(tool) !== undefined);
    const detail =
      cost === undefined
        ? "unknown, since a model has no price option"
        : `at most ${Number(cost.toPrecision(3))} a turn${delegates ? ", and what its sub-agents cost" : ""}`;
    return { subject: `cost of ${name}`, status: "info", detail };
  });
  return [loaded, ...models, ...(await servers), ...costs];
}

function examineModel(model: Model): Promise<Finding> {
  return examine(modelLabel(model), async () => {
    const start = performance.now();
    const tokens = totalTokens(await probeModel(model));
    return `called a tool and read its result (${tokens} tokens, ${((performance.now() - start) / 1000).toFixed(1)} s)`;
  });
}

/** Models with the same id but other options, such as a region, are each worth a try. */
function distinct(models: Model[]): Model[] {
  const keyOf = (model: Model): unknown => (model.generate ? model : JSON.stringify(model));
  return [...new Map(models.map((model) => [keyOf(model), model])).values()];
}

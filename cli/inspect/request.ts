import { existsSync } from "node:fs";
import { ConfigError } from "../../core/base/errors.ts";
import { modelsOf } from "../../core/define/agent.ts";
import { type Model, modelLabel, type Prompt } from "../../core/define/model.ts";
import { withVariant } from "../../core/define/variants.ts";
import { CONFIG_NAMES, loadConfig } from "../../workers/load-config.ts";
import { note } from "../output/terminal.ts";

const BEFORE_FORMAT =
  "This is the prompt before the provider's format, which may rename tools, simplify schemas or put tools in the instructions.";

interface Sender {
  agent: string;
  variant: string | undefined;
  label: string;
}

/**
 * The provider's request, for which only the config has the model's options. A config that was named must serve. If
 * the one in this folder does not, a note says why and there is no request.
 */
export async function rebuildRequest(prompt: Prompt, sender: Sender, file?: string): Promise<object | undefined> {
  try {
    const model = await modelIn(file, sender);
    const request = await (await import("../../models/index.ts")).requestFor(model, prompt);
    note("The request is rebuilt with the model's options as the config has them now.", "dim");
    return request;
  } catch (error) {
    if (file !== undefined || !(error instanceof ConfigError)) throw error;
    note(`${BEFORE_FORMAT}\n${error.message}`, "yellow");
    return undefined;
  }
}

async function modelIn(file: string | undefined, { agent: name, variant, label }: Sender): Promise<Model> {
  if (file === undefined && !CONFIG_NAMES.some((each) => existsSync(each))) {
    throw new ConfigError("For the request itself, name the workers' config with --config.");
  }
  const [config, { checkConfig }, { withSubAgents }] = await Promise.all([
    loadConfig(file),
    import("../../core/checks/config.ts"),
    import("../../core/define/agent-tool.ts"),
  ]);
  checkConfig(config);
  const agent = new Map(Object.entries(withSubAgents(config).agents)).get(name);
  const model = agent && modelsOf(withVariant(agent, variant)).find((each) => modelLabel(each) === label);
  if (model) return model;
  if (agent && typeof withVariant(agent, variant).model === "function") {
    throw new ConfigError(
      `A function chose ${label} by the actor's claims, which are not in the record. Use --no-config.`,
    );
  }
  throw new ConfigError(
    `The config has no agent "${name}" on ${label}. Name the one that the workers had with --config.`,
  );
}

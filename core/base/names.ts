export const AGENT_NAME = /^[\w.-]{1,64}$/;

/** The built-in tool that pages through a cut result. */
export const READ_RESULT = "outlast_read_result";
/** The built-in tool that reads what an MCP result has linked to. */
export const READ_RESOURCE = "outlast_read_resource";
export const FIND_TOOLS = "outlast_find_tools";
export const READ_SKILL = "outlast_read_skill";

/** The `by` of a decision that Outlast makes itself. A person may have this name too: ask `isOurDecision`. */
export const BY_OUTLAST = "Outlast";

/** Only Outlast's own tools may have such a name. */
export function isBuiltIn(tool: string): boolean {
  return tool.startsWith("outlast_");
}

/** A call to one of these only informs the model, so it is no choice of a tool, for `toolChoice` or for an eval. */
export function isLookUp(tool: string): boolean {
  return tool === READ_RESULT || tool === READ_RESOURCE || tool === FIND_TOOLS || tool === READ_SKILL;
}

/** A tool's name is its activity type, so it must keep clear of Outlast's own and Temporal's. */
export function isToolName(name: string): boolean {
  return /^[^\s\p{C}]{1,128}$/u.test(name) && !/^(outlast|__temporal_)/.test(name);
}

export function workflowIdOf(agent: string, id: string): string {
  return `${agent}/${id}`;
}

export function splitWorkflowId(workflowId: string): { agent: string; id: string } {
  const [agent = "", ...rest] = workflowId.split("/");
  return { agent, id: rest.join("/") };
}

/** `seq` is the last journal entry that the model read, which makes the id unique and the call easy to find again. */
export function callIdOf(seq: number, index: number): string {
  return `call_${seq}_${index + 1}`;
}

export function scriptCallIdOf(parentCallId: string, index: number): string {
  return `${parentCallId}_${index + 1}`;
}

export function seqOfCallId(callId: string): number | undefined {
  const [, seq] = (typeof callId === "string" && /^call_(\d{1,15})(?:_\d{1,15}){1,2}$/.exec(callId)) || [];
  return seq === undefined ? undefined : Number(seq);
}

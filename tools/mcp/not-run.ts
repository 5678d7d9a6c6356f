/**
 * Whether an error's text is what a server's SDK says when it turns a call of `tool` away, before the tool's handler.
 *
 * Only the text can tell. The SDKs use the same codes, and the same `isError`, for a handler that threw after its
 * effect and for a result that failed their own checks. The text must name this tool, because a handler may pass on
 * the refusal of another tool that it called. A text that is not listed errs on the safe side: the call may have run.
 */
export function provesNotRun(text: string, tool: string): boolean {
  const said = text.replace(/^(MCP error -\d+: )+/, "").replace(/\b\d+ validation errors? for /, "validation of ");
  const whole = [
    // The TypeScript SDK.
    `Tool ${tool} not found`,
    `Tool ${tool} disabled`,
    // The Python SDK, and FastMCP.
    `Unknown tool: ${tool}`,
    `Unknown tool: '${tool}'`,
  ];
  const openings = [
    // The TypeScript SDK.
    `Input validation error: Invalid arguments for tool ${tool}: `,
    `Invalid arguments for tool ${tool}: `,
    // The Python SDK, and FastMCP.
    `Error executing tool ${tool}: validation of ${tool}Arguments\n`,
    `validation of call[${tool}]\n`,
  ];
  return whole.includes(said) || openings.some((opening) => said.startsWith(opening));
}

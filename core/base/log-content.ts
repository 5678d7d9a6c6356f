const FRAME = /^\s+at\s/;
const FRAMES = 8;
const IDENTIFIER = /^[A-Za-z_$][\w$]{0,63}$/;

export function logsContent(env: Record<string, string | undefined>): boolean {
  return /^(true|1)$/i.test(env.OUTLAST_LOG_CONTENT ?? "");
}

/** What an error says of the code that threw it, without its message. */
export function errorFields(error: unknown): { errorType?: string; errorCode?: string; stack?: string[] } {
  if (!(error instanceof Error)) return {};
  const { code } = error as { code?: unknown };
  return {
    errorType: error.constructor.name,
    errorCode: typeof code === "string" && IDENTIFIER.test(code) ? code : undefined,
    stack: framesOf(error),
  };
}

/** A message may hold lines that look like frames. If it has changed since, its end in the stack cannot be found. */
function framesOf({ stack, message }: Error): string[] | undefined {
  const start = typeof stack === "string" ? stack.indexOf(message) : -1;
  if (!stack || start < 0) return undefined;
  const lines = stack.slice(start + String(message).length).split("\n");
  const frames = lines.slice(1).filter((line) => FRAME.test(line));
  return frames.length > 0 ? frames.slice(0, FRAMES).map((line) => line.trim()) : undefined;
}

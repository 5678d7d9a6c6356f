const FRAME = /^\s+at\s/;
const FRAMES = 8;
const IDENTIFIER = /^[A-Za-z_$][\w$]{0,63}$/;

export function logsContent(env: Record<string, string | undefined>): boolean {
  return /^(true|1)$/i.test(env.OUTLAST_LOG_CONTENT ?? "");
}

/** The fields of an error that are safe to log. Its message is not, since it may quote user data. */
export function errorFields(error: unknown): { errorType?: string; errorCode?: string; stack?: string[] } {
  if (!(error instanceof Error)) return {};
  const { code } = error as { code?: unknown };
  return {
    errorType: error.constructor.name,
    errorCode: typeof code === "string" && IDENTIFIER.test(code) ? code : undefined,
    stack: framesOf(error),
  };
}

/** Reads frames only after the message, which may have lines like frames. Undefined if the stack lacks the message. */
function framesOf({ stack, message }: Error): string[] | undefined {
  const start = typeof stack === "string" ? stack.indexOf(message) : -1;
  if (!stack || start < 0) return undefined;
  const lines = stack.slice(start + String(message).length).split("\n");
  const frames = lines.slice(1).filter((line) => FRAME.test(line));
  return frames.length > 0 ? frames.slice(0, FRAMES).map((line) => line.trim()) : undefined;
}

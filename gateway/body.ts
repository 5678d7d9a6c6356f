import { ConfigError } from "../core/base/errors.ts";
import { excessInJson } from "../core/base/input-limits.ts";
import { inexactNumber } from "../core/base/json.ts";
import { clip, formatBytes } from "../core/base/text.ts";
import { Refusal } from "./refusal.ts";

/** A request's JSON. Requiring that type also stops cross-site forms, since it forces a CORS preflight. */
export async function readJson(request: Request, limit: number, { exact = false } = {}): Promise<unknown> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get("content-type") ?? "")) {
    throw new Refusal("not_json", "Send JSON, with `Content-Type: application/json`.");
  }
  const text = await readText(request, limit);
  // It would pass for `{}`, and a cancel that names one message would then stop whichever turn is running.
  if (text === "" && Number(request.headers.get("content-length")) > 0)
    throw new ConfigError(
      "Something has read this request's body. Put the gateway ahead of express.json() and its kin.",
    );
  const value = parseBody(text);
  const inexact = exact && inexactNumber(text);
  if (!inexact) return value;
  throw new Refusal("invalid_input", `The number ${clip(inexact, 40)} cannot be held exactly. Write it as a string.`);
}

async function readText(request: Request, limit: number): Promise<string> {
  const tooLarge = (): Refusal => new Refusal("too_large", `A body may have ${formatBytes(limit)}. Send less at once.`);
  if (Number(request.headers.get("content-length")) > limit) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  try {
    // A cancel would close the connection before the refusal is written.
    for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
      bytes += chunk.length;
      if (bytes > limit) throw tooLarge();
      chunks.push(chunk);
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("invalid_input", "The body is cut short, or is not UTF-8.");
  }
}

export function parseBody(text: string): unknown {
  const excess = excessInJson(text);
  if (excess) throw new Refusal("invalid_input", `The body ${excess}. Send less at once.`);
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Refusal("invalid_input", `The body is not JSON: ${(error as Error).message}`);
  }
}

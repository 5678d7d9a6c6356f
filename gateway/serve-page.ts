import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { gzipSync } from "node:zlib";

interface Page {
  plain: Buffer<ArrayBuffer>;
  gzipped: Buffer<ArrayBuffer>;
  headers: Record<string, string> & { etag: string };
}

let loaded: Page | undefined;

/** The chat page. It is the same for everyone and holds no data, so it needs no authentication. */
export async function servePage(request: Request): Promise<Response> {
  loaded ??= await loadPage();
  const { plain, gzipped, headers } = loaded;
  if (request.headers.get("if-none-match")?.includes(headers.etag)) return new Response(null, { status: 304, headers });
  if (!/\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))/.test(request.headers.get("accept-encoding") ?? "")) {
    return new Response(plain, { headers });
  }
  return new Response(gzipped, { headers: { ...headers, "content-encoding": "gzip" } });
}

async function loadPage(): Promise<Page> {
  const plain = await readFile(new URL("page.html", import.meta.url));
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": policyOf(plain.toString()),
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
    etag: `W/"${sha256(plain)}"`,
    vary: "accept-encoding",
  };
  return { plain, gzipped: gzipSync(plain), headers };
}

/** Only the page's own script and style run, no string can become HTML, and no frame can put a decoy over Approve. */
function policyOf(html: string): string {
  const hashOf = (element: RegExp): string => `'sha256-${sha256(element.exec(html)?.[1] ?? "")}'`;
  return [
    "default-src 'none'",
    `script-src ${hashOf(/<script type="module">(.*?)<\/script>/s)}`,
    `style-src ${hashOf(/<style>(.*?)<\/style>/s)}`,
    "connect-src 'self'",
    "img-src data: blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join("; ");
}

function sha256(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("base64");
}

import { Session } from "node:inspector";
import { createRequire } from "node:module";
import { isAbsolute, sep } from "node:path";
import { fileURLToPath } from "node:url";

const OUR_CODE = fileURLToPath(new URL("../..", import.meta.url));

/**
 * Runs `load`, and reports the user's files that it imported, even if it fails. Only the inspector sees both what
 * jiti compiles and what Node.js imports by itself; JSON is no script, so that comes from the module cache.
 */
export async function traceImports<T>(load: () => Promise<T>, report: (files: string[]) => void): Promise<T> {
  const urls: string[] = [];
  const session = new Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => urls.push(params.url));
  session.on("Debugger.scriptFailedToParse", ({ params }) => urls.push(params.url));
  session.post("Debugger.enable");
  session.post("Debugger.setSkipAllPauses", { skip: true });
  try {
    return await load();
  } finally {
    session.disconnect();
    const paths = urls.map((url) => (url.startsWith("file:") ? fileURLToPath(url) : url));
    const files = new Set([...paths, ...Object.keys(createRequire(import.meta.url).cache)]);
    report(
      [...files].filter(
        (file) => isAbsolute(file) && !file.includes(`${sep}node_modules${sep}`) && !file.startsWith(OUR_CODE),
      ),
    );
  }
}

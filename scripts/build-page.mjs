// Bundles the chat page into one HTML file, which therefore works under any path.
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const inRepo = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

export async function buildPage() {
  const { outputFiles, metafile } = await build({
    absWorkingDir: inRepo("."),
    entryPoints: ["gateway/page/main.tsx", "gateway/page/styles/index.css"],
    outdir: "dist",
    write: false,
    metafile: true,
    bundle: true,
    minify: true,
    legalComments: "none",
    target: ["chrome119", "firefox124", "safari17.4"],
  });
  const output = (extension) => outputFiles.find(({ path }) => path.endsWith(extension)).text;
  // Inside a script, HTML's parser acts on the opening of a comment. esbuild escapes only the closing tag.
  const script = output(".js").replaceAll("<!--", "<!\\x2d-");
  const licences = await licencesOf(Object.keys(metafile.inputs));
  const page = (await readFile(inRepo("gateway/page/index.html"), "utf8"))
    .replace("<!-- style -->", () => `<style>${output(".css")}</style>`)
    .replace("<!-- script -->", () => `<script type="module">${script}</script>\n<!--\n${licences}-->`)
    .replaceAll("\r\n", "\n");
  await mkdir(inRepo("dist/gateway"), { recursive: true });
  await writeFile(inRepo("dist/gateway/page.html"), page);
}

async function licencesOf(inputs) {
  const names = new Set(inputs.flatMap((path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? []));
  const read = async (name) =>
    `This page includes ${name}.\n\n${await readFile(inRepo(`node_modules/${name}/LICENSE`))}`;
  return (await Promise.all([...names].sort().map(read))).join("\n");
}

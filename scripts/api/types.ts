import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const ENTRY = fileURLToPath(new URL("entry-points.d.ts", import.meta.url));
const QUIET = { logLevel: ExtractorLogLevel.None };

/** API Extractor's report on the built package: every declaration that an entry point exports or leads to. */
export function typesReport(): string {
  const folder = mkdtempSync(join(tmpdir(), "outlast-api-"));
  try {
    const { succeeded } = Extractor.invoke(configFor(folder), {
      localBuild: true,
      messageCallback(message) {
        message.handled = message.logLevel !== ExtractorLogLevel.Error;
      },
    });
    if (!succeeded) throw new Error("API Extractor could not read dist/. Run `npm run build` first.");
    return withSortedExports(trimmed(readFileSync(join(folder, "outlast.api.md"), "utf8")));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function configFor(folder: string): ExtractorConfig {
  const compilerOptions = { module: "nodenext", lib: ["es2024"], types: ["node"], strict: true, skipLibCheck: true };
  return ExtractorConfig.prepare({
    configObject: {
      projectFolder: ROOT,
      mainEntryPointFilePath: ENTRY,
      newlineKind: "lf",
      compiler: { overrideTsconfig: { compilerOptions, files: [ENTRY] } },
      apiReport: {
        enabled: true,
        includeForgottenExports: true,
        reportFileName: "outlast",
        reportFolder: folder,
        reportTempFolder: join(folder, "temp"),
        tagsToReport: { "@experimental": true, "@deprecated": true },
      },
      messages: {
        compilerMessageReporting: { default: { logLevel: ExtractorLogLevel.Error } },
        extractorMessageReporting: { default: QUIET },
        tsdocMessageReporting: { default: QUIET },
      },
    },
    configObjectFullPath: undefined,
    packageJsonFullPath: join(ROOT, "package.json"),
  });
}

/** Without comments, which are no promise, and without the gateway's zod types, which gateway.txt spells out. */
function trimmed(report: string): string {
  return report
    .replace(/ @public| \(undocumented\)/g, "")
    .replace(/^ *(\/\*\*.*\*\/|\/\/( \(.*\))?)\n/gm, "")
    .replace(/^(const \w+Schema): z\.Zod[\s\S]*?;\n\n/gm, "$1: z.ZodType; // See gateway.txt.\n\n");
}

/** API Extractor lists them in the order of their files, which is no part of the API. */
function withSortedExports(report: string): string {
  return report.replace(/(?<=^ {4}export \{\n)[^}]+(?=\n {4}\})/gm, (names) => names.split(",\n").sort().join(",\n"));
}

import { constants, createReadStream } from "node:fs";
import { access, mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ConfigError } from "../../core/base/errors.ts";
import { causeOf } from "../../core/base/text.ts";
import { ignore, syncFolder, writeSynced } from "../files.ts";
import type { AuditBackend, StoredLine } from "./backend.ts";
import { CHAIN_NAME, dayOf } from "./chain.ts";

const DAY_MS = 86_400_000;
const mode = 0o640;
const ifMissing = ignore("ENOENT");

/** Each chain is `<chain>.jsonl`, which only grows, and `<chain>.head`. No file has two writers. */
export function folderBackend(folder: string): AuditBackend {
  const pathOf = (chain: string, ending: "jsonl" | "head" | "next"): string => join(folder, `${chain}.${ending}`);

  async function chains(): Promise<string[]> {
    const names = (await readdir(folder)).flatMap((file) => /^(.*)\.(?:jsonl|head)$/.exec(file)?.[1] ?? []);
    return [...new Set(names)].filter((name) => CHAIN_NAME.test(name)).sort();
  }

  async function setHead(chain: string, head: string): Promise<void> {
    await writeSynced(pathOf(chain, "next"), `${head}\n`, { flags: "w", mode });
    await rename(pathOf(chain, "next"), pathOf(chain, "head"));
  }

  return {
    async check(use) {
      try {
        if (use === "write" && (await mkdir(folder, { recursive: true, mode: 0o750 })))
          await syncFolder(dirname(folder));
        await chains();
        if (use === "write") await access(folder, constants.W_OK);
      } catch (error) {
        throw new ConfigError(`OUTLAST_AUDIT is not a folder that this user can ${use}: ${causeOf(error)}`);
      }
    },
    // In this order, a crash can leave a head behind its chain, but never ahead of it and never missing.
    async append({ chain, rows, head, emptyHead }) {
      if (emptyHead) await setHead(chain, emptyHead).then(() => syncFolder(folder));
      await writeSynced(pathOf(chain, "jsonl"), rows.map(({ line }) => `${line}\n`).join(""), { flags: "a", mode });
      if (emptyHead) await syncFolder(folder);
      await setHead(chain, head);
      return [];
    },
    newest: async (count) => (await chains()).slice(-count),
    chains,
    head: (chain) => readFile(pathOf(chain, "head"), "utf8").then((text) => text.trimEnd(), ifMissing),
    lines: (chain) => linesOf(pathOf(chain, "jsonl")),
    async *search(narrowing) {
      for (const chain of (await chains()).reverse()) {
        // A record is written after it happened. The extra day is for a worker whose clock is behind.
        if (narrowing.since && chain < dayOf(new Date(narrowing.since.getTime() - DAY_MS))) return;
        for await (const { text, flaw } of linesOf(pathOf(chain, "jsonl"))) if (!flaw) yield text;
      }
    },
    async remove(chain) {
      for (const ending of ["jsonl", "next", "head"] as const) await rm(pathOf(chain, ending), { force: true });
    },
    async migrate() {
      throw new ConfigError("OUTLAST_AUDIT is a folder, which needs no migration.");
    },
    async close() {},
  };
}

async function* linesOf(path: string): AsyncIterable<StoredLine> {
  let rest = "";
  try {
    for await (const chunk of createReadStream(path, "utf8")) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() as string;
      for (const text of lines) yield { text };
    }
  } catch (error) {
    ifMissing(error);
  }
  if (rest) yield { text: rest, flaw: "torn" };
}

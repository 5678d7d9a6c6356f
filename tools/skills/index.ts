// Finds an agent's skills, in the Agent Skills format: a folder with a SKILL.md, whose header names and describes it.
import { readdir, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigError } from "../../core/base/errors.ts";
import { READ_SKILL } from "../../core/base/names.ts";
import { causeOf, clip } from "../../core/base/text.ts";
import type { Agent } from "../../core/define/agent.ts";
import { readInside } from "./files.ts";
import { type Skill, textOf } from "./read-skill.ts";

const MOST = { depth: 4, nameLength: 128, descriptionLength: 2048 };

/** By name, so that every worker lists them in the same order. `where` is the option's path, for errors. */
export async function loadSkills(folders: Agent["skills"], where: string): Promise<Skill[]> {
  const skills = new Map<string, Skill>();
  const seen = new Set<string>();
  for (const given of [folders ?? []].flat()) {
    const isUrl = typeof given !== "string" || given.startsWith("file:");
    const path = resolve(isUrl ? fileURLToPath(given) : given);
    const root = /^skill\.md$/i.test(basename(path)) ? dirname(path) : path;
    if (!(await isFolder(root))) throw new ConfigError(`${where}: there is no folder ${root}. Check the path.`);
    const files = await skillFilesIn(root, MOST.depth);
    if (files.length === 0)
      throw new ConfigError(`${where}: ${root} has no SKILL.md. Name a skill's folder, or a folder of skills.`);

    for (const file of files) {
      const real = await realpath(dirname(file));
      const skill = seen.has(real) ? undefined : await skillAt(file, where);
      seen.add(real);
      if (!skill) continue;
      const other = skills.get(skill.name);
      if (other) {
        const both = `${other.folder} and ${skill.folder} both have the name "${skill.name}"`;
        throw new ConfigError(`${where}: ${both}. Rename one, or leave it out.`);
      }
      skills.set(skill.name, skill);
    }
  }
  return [...skills.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** What the system prompt says of them. */
export function skillsText(skills: readonly Skill[]): string | undefined {
  if (skills.length === 0) return undefined;
  return [
    `You have these skills. When a task fits one, read it with ${READ_SKILL} before you start, and follow it.`,
    ...skills.map(({ name, description }) => `- ${name}: ${description}`),
  ].join("\n");
}

/** A SKILL.md below another is one of that skill's files. */
async function skillFilesIn(folder: string, depth: number): Promise<string[]> {
  const names = (await readdir(folder)).sort();
  const own = names.find((name) => /^skill\.md$/i.test(name));
  if (own) return [join(folder, own)];
  const files: string[] = [];
  for (const name of depth > 0 ? names : []) {
    const path = join(folder, name);
    const isSearched = !name.startsWith(".") && name !== "node_modules" && (await isFolder(path));
    if (isSearched) files.push(...(await skillFilesIn(path, depth - 1)));
  }
  return files;
}

async function skillAt(path: string, where: string): Promise<Skill | undefined> {
  const [folder, file] = [dirname(path), basename(path)];
  const mistake = (problem: string): ConfigError => new ConfigError(`${where}: ${path} ${problem}`);
  const bytes = await readInside(folder, file).catch((error: unknown) => {
    throw mistake(`must be a file inside its own folder. ${causeOf(error)}`);
  });
  const text = Array.isArray(bytes) ? undefined : textOf(bytes);
  if (text === undefined) throw mistake("is not text. Save it as UTF-8.");
  // Only a worker with skills pays for loading the YAML parser.
  const { frontMatterOf } = await import("./front-matter.ts");
  const { name = basename(folder), description, isManual } = frontMatterOf(text) ?? {};
  if (isManual) return undefined;
  if (!description)
    throw mistake('has no description. Start it with the lines "---", "name: …", "description: …" and "---".');
  return { name: clip(name, MOST.nameLength), description: clip(description, MOST.descriptionLength), folder, file };
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() === true;
}

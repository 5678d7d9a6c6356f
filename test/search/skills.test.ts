import { execFileSync } from "node:child_process";
import { mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { loadConfig } from "outlast/worker";
import { expect } from "vitest";
import { frontMatterOf } from "../../tools/skills/front-matter.ts";
import { loadSkills } from "../../tools/skills/index.ts";
import { obedient, outcomes } from "../mcp/support.ts";
import { test } from "../support/harness.ts";

const READ = "outlast_read_skill";
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const skill = (name: string, body = ""): string => `---\nname: ${name}\ndescription: About ${name}.\n---\n${body}`;

async function write(folder: string, files: Record<string, string | Buffer>): Promise<void> {
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), content);
  }
}

test.for([
  ["description: Use when: it rains\n  or snows", "Use when: it rains or snows"],
  ["description: >-\n  Two\n  lines\n\n  more\nlicense: MIT", "Two lines more"],
  ["description: |\n  name: other\n  # Two", "name: other # Two"],
  ['description: "Says \\"hi\\""\nargument-hint: [a] [b]', 'Says "hi"'],
  ["description: [Beta] Does it", "[Beta] Does it"],
  ["description: *Really* good", "*Really* good"],
  ["description: 'It's odd'", "'It's odd'"],
  ["description: Fixes issue #12 and C# code", "Fixes issue #12 and C# code"],
  ["metadata:\n  description: inner\ndescription: 2024", "2024"],
  ["description:\n\tTabbed", "Tabbed"],
  ["description:", undefined],
])("the header %j is read", ([header, description]) => {
  const text = `\n---\nname: x\n${header}\n--- \nBody\n---\n`.replaceAll("\n", "\r\n");
  expect(frontMatterOf(text)).toEqual({ name: "x", description, isManual: false });
});

test("a mistake in a folder of skills is named", async ({ folder }) => {
  await write(folder, { "twice/a/SKILL.md": skill("x"), "twice/b/SKILL.md": skill("x"), "bare/SKILL.md": "# Hello" });
  await write(folder, { "empty/readme.md": "", "linked/readme.md": "" });
  await symlink(join(folder, "twice/a/SKILL.md"), join(folder, "linked/SKILL.md"));
  const problems = {
    twice: /twice.a and .*twice.b both have the name "x"/,
    bare: /bare.SKILL.md has no description/,
    empty: /empty has no SKILL.md/,
    linked: /must be a file inside its own folder/,
    nowhere: /there is no folder .*nowhere/,
  };
  for (const [name, problem] of Object.entries(problems))
    await expect(loadSkills(join(folder, name), "skills")).rejects.toThrow(problem);
  expect(await loadSkills([join(folder, "twice/a"), join(folder, "twice/a/SKILL.md")], "skills")).toHaveLength(1);
});

test("the model sees each skill's description, and reads its files but nothing outside", async ({ folder, start }) => {
  const long = '"日本語"\n'.repeat(3000);
  await write(folder, {
    "outlast.config.mjs": 'export default { agents: { agent: { skills: "./skills" } } };',
    "secret.txt": "SECRET",
    "skills/office/pdf/SKILL.md": `\ufeff${skill("pdf", "Read forms.md.")}`.replaceAll("\n", "\r\n"),
    "skills/office/pdf/docs/forms.md": "Fill them.",
    "skills/office/pdf/.env": "SECRET",
    "skills/office/pdf/long.txt": long,
    "skills/office/pdf/font.ttf": Buffer.from([0, 1, 0, 0]),
    "skills/office/pdf/logo.png": Buffer.from(PIXEL, "base64"),
    "skills/office/pdf/huge.log": Buffer.alloc(9 * 1024 * 1024, "a"),
    "skills/office/pdf-private/notes.md": "SECRET",
    "skills/deploy/SKILL.md": "---\ndescription: Deploy.\ndisable-model-invocation: true\n---\n",
    "v1/skill.md": Buffer.from("\ufeff---\ndescription: Tone.\n---\nBe brief.", "utf16le"),
    "v2/skill.md": skill("tone", "Be kind."),
  });
  const pdf = join(folder, "skills/office/pdf");
  await symlink(join(folder, "v1"), join(folder, "skills/tone"));
  await symlink(join(folder, "secret.txt"), join(pdf, "out.txt"));
  await symlink(folder, join(pdf, "up"));
  await symlink("docs/forms.md", join(pdf, "in.md"));
  execFileSync("mkfifo", [join(pdf, "pipe")]);
  const { skills } = (await loadConfig(folder)).agents.agent!;
  const { chat, mock } = await start({ agent: { instructions: "Help.", skills }, model: obedient });
  const file = (path: string, offset = 0): [string, unknown] => [READ, { name: "pdf", path, offset }];

  const [main, ...others] = await outcomes(
    chat,
    [READ, { name: "pdf" }],
    ...["docs\\forms.md", "in.md", "docs", "font.ttf", "huge.log", "logo.png"].map((path) => file(path)),
    [READ, { name: "tone" }],
    [READ, { name: "../pdf" }],
  );
  expect(mock.requests[0]!.system).toMatch(/^Help\.\n\n.*\n- pdf: About pdf\.\n- tone: Tone\.$/);
  expect(main!.result).toEqual({
    text: expect.stringMatching(/^---.*Read forms.md.$/s),
    files: ["font.ttf", "huge.log", "in.md", "logo.png", "long.txt", "docs/forms.md"],
  });
  expect(others).toMatchObject([
    { result: { text: "Fill them." } },
    { result: { text: "Fill them." } },
    { result: { files: ["docs/forms.md"] } },
    { error: { message: expect.stringContaining("not text") } },
    { error: { message: expect.stringContaining("the limit is 8 MB") } },
    { status: "ok" },
    { result: { text: expect.stringContaining("Be brief.") } },
    { error: { message: expect.stringContaining("The skills are: pdf, tone.") } },
  ]);
  expect(JSON.stringify(mock.requests[1]!.body)).toContain(PIXEL);

  // With this many calls, each one's share of the step is less than a page.
  const outside = [
    "../../../secret.txt",
    "../pdf-private/notes.md",
    join(folder, "secret.txt"),
    "out.txt",
    "up/secret.txt",
  ];
  const refused = [...outside, "up", "..", "..\\..\\..\\secret.txt", ".env", "docs/../.env", "pipe", "a\0b", "none.md"];
  const [page, ...failed] = await outcomes(chat, file("long.txt"), ...refused.map((path) => file(path)));
  expect(failed.map(({ error }) => error?.message)).toEqual(refused.map(() => expect.stringContaining("has no file")));

  await rm(join(folder, "skills/tone"));
  await symlink(join(folder, "v2"), join(folder, "skills/tone"));
  const { text, next } = page!.result as { text: string; next: number };
  expect(await outcomes(chat, file("long.txt", next), [READ, { name: "tone" }])).toMatchObject([
    { result: { text: long.slice(text.length) } },
    { result: { text: expect.stringContaining("Be kind.") } },
  ]);
  expect(JSON.stringify(mock.requests.at(-1)!.body)).not.toContain("SECRET");
});

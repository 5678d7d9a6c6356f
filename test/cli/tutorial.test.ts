import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { starterFiles } from "../../cli/starter.ts";
import { CLI, freePort, project, REPO, start } from "../support/cli.ts";
import { TEST_ALL } from "../support/long.ts";

const PAGE = readFileSync(join(REPO, "docs/tutorial/first-agent.md"), "utf8");
const BLOCKS = [...PAGE.matchAll(/^```\w+\n([\s\S]*?)^```/gm)].map(([, code]) => code);

// The first block installs, which package-install.test.ts covers.
test.runIf(TEST_ALL)("the tutorial's commands do what it says (set TEST_ALL=1)", { timeout: 300_000 }, async () => {
  const [, count, config, refund, slowRefund, requests, reconcile, inspect] = BLOCKS;
  const cli = project(starterFiles({}, {}), { TEMPORAL_ADDRESS: undefined, npm_config_offline: "true" });
  mkdirSync(join(cli.folder, "node_modules/.bin"));
  symlinkSync(CLI, join(cli.folder, "node_modules/.bin/outlast"));
  const shell = async (commands: string): Promise<string> => {
    const { code, stdout, stderr } = await start("sh", ["-ec", commands], cli.folder, cli.env).finished;
    expect(code, `${commands}\n${stderr}`).toBe(0);
    return stdout;
  };
  const dev = cli.start(["dev", "--port", String(await freePort()), "--no-ui"]);
  const save = async (text: string): Promise<void> => {
    cli.write({ "outlast.config.ts": text });
    await dev.sees(/Reloading[\s\S]*is ready/);
  };
  const withKill = async (commands: string): Promise<string> => {
    const [answer] = await Promise.all([shell(commands), dev.sees(/kill -9 \d+\n/).then(([kill]) => shell(kill))]);
    return answer;
  };

  await dev.sees(/is ready/);
  expect(await shell(count)).toContain('{"words":5}');
  await save(config);
  expect(await shell(refund)).toMatch(/^The tool returned \{"refunded":"A-1"\}.*\nA-1\n$/);
  expect(await shell(refund)).toMatch(/^.*already_done.*\nA-1\n$/);
  expect(await withKill(slowRefund)).toContain("unknown_outcome");

  await expect.poll(() => shell(requests), { timeout: 60_000 }).toContain("slow-1");
  await shell(/^.* --happened$/m.exec(await shell(requests))![0]);

  await save(config.replace("{ appendFile }", "{ appendFile, readFile }").replace("  async run", `${reconcile}$&`));
  expect(await withKill('npx outlast ask assistant "slow-2"')).toContain('{"refunded":"slow-2"}');
  expect(await shell(requests)).toBe("Nothing waits for a decision.\n");
  expect(await shell("cat bank.txt")).toBe("A-1\nslow-1\nslow-2\n");
  expect(await shell(inspect)).toMatch(/user: slow-1[\s\S]*refund: unknown[\s\S]*did succeed after all\n +settled by /);
});

import { type ChildProcess, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import {
  type CommandResult,
  type CommandToolOptions,
  ConfigError,
  commandTool,
  defineTool,
  type Isolation,
  ToolError,
} from "outlast";
import { afterAll, afterEach, describe, expect, expectTypeOf, test, vi } from "vitest";
import { z } from "zod";
import type { ToolSet } from "../../core/define/tool.ts";
import { runnerOf } from "../../dist/tools/command/index.js";
import { programOrSkip } from "../support/programs.ts";

const isLinux = process.platform === "linux";
const bwrap = isLinux ? await programOrSkip("bwrap") : undefined;
const root = mkdtempSync(join(tmpdir(), "outlast-test-"));
const folders = join(root, "folders");
mkdirSync(folders);
vi.stubEnv("TMPDIR", folders);
afterEach(() => expect(readdirSync(folders)).toEqual([]));
afterAll(() => rmSync(root, { recursive: true }));

type Options = Partial<CommandToolOptions<z.ZodObject>> & { signal?: AbortSignal };

async function call(command: unknown, { signal = new AbortController().signal, ...options }: Options) {
  const tool = commandTool({
    description: "Runs.",
    input: z.object({}),
    effect: "once",
    command: () => command as string[],
    ...options,
  });
  const context = {
    actor: { id: "u1" },
    signal,
    idempotencyKey: "k",
    attempt: 1,
    callId: "c",
    workflowId: "w",
    progress() {},
  };
  return (await runnerOf(tool)({} as never, context)) as CommandResult;
}

const failure = (promise: Promise<unknown>) =>
  promise.then(
    () => expect.unreachable(),
    (error: Error) => error,
  );
const until = (condition: () => boolean) => vi.waitUntil(condition, { timeout: 30_000, interval: 20 });

/** A program with a child and a grandchild in a session of its own, told from all others by how long they sleep. */
function family(last = "wait") {
  const seconds = `120.${randomInt(1e9)}`;
  const isOurs = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return {
    command: ["sh", "-c", `trap "" TERM; sleep ${seconds} & (setsid sleep ${seconds} & wait) & ${last}`],
    alive: () => readdirSync("/proc").filter(isOurs).length,
  };
}

function startWorker(command: string[], options: object): ChildProcess {
  const script = `
    import { commandTool } from "outlast";
    import { runnerOf } from "./dist/tools/command/index.js";
    const [command, options] = JSON.parse(process.argv[1]);
    await runnerOf(commandTool({ ...options, command: () => command }))({}, { signal: new AbortController().signal });`;
  return spawn(process.execPath, ["--input-type=module", "-e", script, JSON.stringify([command, options])], {
    stdio: "ignore",
  });
}

for (const isolation of ["none", { bwrap }] as const) {
  describe.skipIf(isolation === "none" ? !isLinux : !bwrap)(
    isolation === "none" ? "without isolation" : "isolated",
    () => {
      const run = (command: unknown, options: Options = {}) => call(command, { isolation, ...options });

      test("arguments arrive as written", async () => {
        const words = ["$(echo a); b", "*", "", "--bind", "日本\n語"];
        expect(await run(["printf", "%s|", ...words])).toEqual({
          exitCode: 0,
          stdout: `${words.join("|")}|`,
          stderr: "",
        });
      });

      test("the environment holds only what the tool gives", async () => {
        const { stdout } = await run(["env"], { env: (_input, { actor }) => ({ WHO: actor.id, UNSET: undefined }) });
        expect(stdout.replace("PWD=/scratch\n", "")).toBe("WHO=u1\n");
      });

      test("it starts in an empty folder that it can write to", async () => {
        const { stdout } = await run(["sh", "-c", "ls -A; mkdir d; cat > d/f; chmod 500 d; cat d/f"], {
          stdin: () => "hello",
        });
        expect(stdout).toBe("hello");
      });

      test("any exit is a result, even one that reads like bubblewrap's", async () => {
        const result = await run(["sh", "-c", "echo 'bwrap: no' >&2; exit 1"], { stdin: () => new Uint8Array(1e6) });
        expect(result).toEqual({ exitCode: 1, stdout: "", stderr: "bwrap: no\n" });
        expect((await run(["sh", "-c", "kill -9 $$"])).exitCode).toBe(137);
      });

      test("output is cut between characters while the program runs to its end", async () => {
        const result = await run(["sh", "-c", "yes 日本 | head -c 7000000; echo done >&2"], { maxOutputBytes: 11 });
        expect(result).toEqual({ exitCode: 0, stdout: "日本\n日…[cut at 11 of 7000000 bytes]", stderr: "done\n" });
      });

      test("memory counts across children, and leaves a once effect unknown", async () => {
        const hog = ["sh", "-c", "for i in 1 2 3 4; do (head -c 20000000 /dev/zero; sleep 50) | tail & done; wait"];
        const error = await failure(run(hog, { maxMemoryBytes: 48 * 2 ** 20 }));
        expect(error.message).toContain("more than 48 MB");
        expect(error).not.toBeInstanceOf(ToolError);
        await expect(run(hog, { maxMemoryBytes: 48 * 2 ** 20, effect: "read" })).rejects.toThrow(ToolError);
      });

      test("an abort ends grandchildren too", async () => {
        const { command, alive } = family();
        const controller = new AbortController();
        const error = failure(run(command, { signal: controller.signal }));
        await until(() => alive() === 2);
        controller.abort();
        expect(await error).toBe(controller.signal.reason);
        expect(alive()).toBe(0);
      });

      test("what a program leaves running is ended", async () => {
        const flag = join(mkdtempSync(join(root, "flag-")), "go");
        const { command, alive } = family(`until [ -e ${flag} ]; do sleep 0.02; done`);
        const result = run(command, { isolation: isolation === "none" ? isolation : { bwrap, read: [dirname(flag)] } });
        await until(() => alive() === 2);
        writeFileSync(flag, "");
        expect((await result).exitCode).toBe(0);
        expect(alive()).toBe(0);
      });

      test.each([
        ["killed", "SIGKILL", "10m"],
        ["frozen past the timeout", "SIGSTOP", "1s"],
      ] as const)("nothing is left of a program whose worker is %s", async (_name, signal, timeout) => {
        const { command, alive } = family();
        const worker = startWorker(command, { isolation, timeout });
        try {
          await until(() => alive() === 2);
          expect(readdirSync(folders)).toHaveLength(1);
          worker.kill(signal);
          await until(() => alive() === 0 && readdirSync(folders).length === 0);
        } finally {
          worker.kill("SIGKILL");
        }
      });

      test("a killed supervisor leaves nothing behind, and the outcome unknown", async () => {
        const { command, alive } = family();
        // The input ends only after the supervisor has told the worker which process to clean up.
        const error = failure(run(["sh", "-c", 'cat; exec "$@"', "sh", ...command]));
        await until(() => alive() === 2);
        const children = readdirSync("/proc/self/task").flatMap(
          (id) => readFileSync(`/proc/self/task/${id}/children`, "utf8").match(/\d+/g) ?? [],
        );
        const supervisor = children.find((pid) =>
          readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("supervisor.js"),
        );
        process.kill(Number(supervisor), "SIGKILL");
        expect(await error).not.toBeInstanceOf(ToolError);
        await until(() => alive() === 0);
      });

      test.each<[unknown, Options, string]>([
        [["no-such-program"], {}, "not an executable file on PATH"],
        ["echo a", {}, "must return a list"],
        [["echo", "a\0b"], {}, "Item 1"],
        [["echo", "x".repeat(3e6)], {}, "too long"],
        [["echo"], { env: { A: "a\0b" } }, 'variable "A"'],
        [["echo"], { stdin: () => Promise.reject(new Error("no file")) }, "no file"],
        [["echo"], { signal: AbortSignal.abort() }, "stopped first"],
      ])("a failure before the start is a ToolError (%#)", async (command, options, text) => {
        const error = await failure(run(command, options));
        expect(error).toBeInstanceOf(ToolError);
        expect(error.message).toContain(text);
      });
    },
  );
}

describe.skipIf(!bwrap)("the sandbox", () => {
  const run = (command: string[], more: Isolation = {}) => call(command, { isolation: { bwrap, ...more } });
  const data = mkdtempSync(join(root, "data-"));
  const file = join(data, "file");
  writeFileSync(file, "text");

  test("only listed files are seen, and only those under write can change", async () => {
    expect((await run(["cat", file])).stderr).toContain("No such file");
    expect((await run(["test", "-e", join(process.cwd(), "package.json")])).exitCode).toBe(1);
    expect((await run(["cat", file], { read: [data] })).stdout).toBe("text");
    expect((await run(["touch", file], { read: [data] })).stderr).toContain("Read-only");
    await run(["touch", join(data, "new")], { read: [root], write: [data] });
    expect(existsSync(join(data, "new"))).toBe(true);
  });

  test("the system is read-only, and has no home folders", async () => {
    const list =
      "for p in / /usr /etc /dev /tmp; do [ -w $p ] && echo $p; done; for p in /home /root; do [ -e $p ] && echo $p; done";
    expect((await run(["sh", "-c", list])).stdout).toBe("/tmp\n");
  });

  test("there is no network unless the tool asks for it", async () => {
    const server = createServer((socket) => socket.end("hello")).listen(0, "127.0.0.1");
    await once(server, "listening");
    const command = ["bash", "-c", `cat < /dev/tcp/127.0.0.1/${(server.address() as AddressInfo).port}`];
    try {
      expect(await run(command)).toMatchObject({ exitCode: 1, stdout: "" });
      expect(await run(command, { network: true })).toMatchObject({ exitCode: 0, stdout: "hello" });
    } finally {
      server.close();
    }
  });

  test("Node.js runs under the default limits", async () => {
    expect((await run([process.execPath, "-p", "6 * 7"], { read: [dirname(dirname(process.execPath))] })).stdout).toBe(
      "42\n",
    );
  });

  test("what keeps a program from running isolated is a ToolError that names the fix", async () => {
    const script = (name: string, text: string) => {
      writeFileSync(join(data, name), text, { mode: 0o755 });
      return join(data, name);
    };
    const refusing = script("refusing", "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1");
    const orphan = script("orphan", "#!/no/interpreter\n");
    for (const [program, isolation, fix] of [
      ["true", { bwrap: join(data, "missing") }, /Install it.*isolation: "none"/],
      ["true", { bwrap: refusing }, /No permissions.*user namespaces.*isolation: "none"/],
      ["true", { read: [join(data, "missing")] }, /does not exist/],
      [orphan, {}, /outside the sandbox.*isolation\.read/],
      [orphan, { read: [data] }, /interpreter/],
    ] as const) {
      const error = await failure(run([program], isolation));
      expect(error).toBeInstanceOf(ToolError);
      expect(error.message).toMatch(fix);
    }
  });

  test("OUTLAST_BWRAP says where bubblewrap is", async () => {
    vi.stubEnv("OUTLAST_BWRAP", bwrap);
    expect((await call(["pwd"], {})).stdout).toBe("/scratch\n");
  });
});

describe("commandTool", () => {
  const base = { description: "Echoes.", input: z.object({ word: z.string() }), effect: "read" } as const;

  test("infers its types, and keeps its command through a spread", () => {
    const echo = commandTool({
      ...base,
      command: ({ word }) => {
        expectTypeOf(word).toEqualTypeOf<string>();
        return ["echo", word];
      },
      toModel: ({ stdout }) => stdout,
    });
    const tools = {
      echo: { ...echo, needsApproval: true },
      plain: defineTool({ ...base, run: () => 1 }),
    } satisfies ToolSet;
    expect(runnerOf(tools.echo)).not.toBe(echo.run);
    expect(runnerOf(tools.plain)).toBe(tools.plain.run);
  });

  test.each<[object, RegExp]>([
    [{ command: "echo" }, /command: expected a function/],
    [{ isolation: false }, /isolation: expected "none"/],
    [{ isolation: { reads: [] } }, /isolation: .*read/],
    [{ maxMemoryBytes: 512 }, /maxMemoryBytes/],
    [{ run: () => 1 }, /run/],
  ])("refuses %j", (options, message) => {
    const make = () => commandTool({ ...base, command: () => ["true"], ...options });
    expect(make).toThrow(ConfigError);
    expect(make).toThrow(message);
  });
});

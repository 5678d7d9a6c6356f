import { access, constants, realpath, stat } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import type { Isolation } from "../../core/define/command-tool.ts";
import type { Launch } from "./prepare.ts";

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/** The rest of /etc stays out of sight, since services keep their secrets there. */
const ETC = ["alternatives", "fonts", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime"];
const ETC_FOR_NETWORK = [
  "hosts",
  "nsswitch.conf",
  "resolv.conf",
  "services",
  "ssl/certs",
  "ssl/cert.pem",
  "pki/tls/certs",
  "pki/ca-trust",
];
const WORKING_FOLDER = "/scratch";

export const WITHOUT_ISOLATION = 'To run the program with the worker\'s own access, set isolation: "none".';

/** Picks the first of `programs` that the sandbox can see, and writes bubblewrap's options for it. */
export async function sandboxFor(
  isolation: Isolation,
  { programs, env, folder }: { programs: string[] } & Pick<Launch, "env" | "folder">,
): Promise<Pick<Launch, "program" | "sandbox">> {
  const bwrap = await findBubblewrap(isolation);
  const mounts = await listedMounts(isolation);
  const hidden = await privateFolders();
  const isVisible = (file: string): boolean =>
    mounts.some(({ path }) => isIn(file, path)) ||
    (SYSTEM.some((root) => isIn(file, root)) && !hidden.some((root) => isIn(file, root)));
  const files = await Promise.all(programs.map(async (path) => ({ path, real: await realpath(path) })));
  const found = files.find(({ real }) => isVisible(real));
  if (!found) {
    const real = files[0]?.real ?? "";
    throw new Error(`${real} is outside the sandbox. List ${dirname(real)} in isolation.read.`);
  }

  const etc = [...ETC, ...(isolation.network ? ETC_FOR_NETWORK : [])].map((name) => `/etc/${name}`);
  const options = [
    ["--unshare-all", ...(isolation.network ? ["--share-net"] : [])],
    ["--die-with-parent", "--new-session", "--cap-drop", "ALL"],
    ...[...SYSTEM, ...etc].map((path) => ["--ro-bind-try", path, path]),
    ...hidden.map((path) => ["--tmpfs", path]),
    ["--proc", "/proc", "--dev", "/dev"],
    // What is writable is on disk: files in a tmpfs would take memory that no process is charged for.
    ["--bind", join(folder, "tmp"), "/tmp", "--bind", join(folder, "tmp"), "/dev/shm"],
    ["--bind", join(folder, "work"), WORKING_FOLDER, "--chdir", WORKING_FOLDER],
    ...mounts.map(({ flag, path }) => [flag, path, path]),
    ...["/", "/dev", "/proc", ...hidden]
      .filter((path) => !mounts.some((mount) => isIn(path, mount.path)))
      .map((path) => ["--remount-ro", path]),
    ...Object.entries(env).map(([name, value]) => ["--setenv", name, value]),
  ].flat();
  // Some programs act by the name that they are called by, so a link is kept where it can be.
  return { program: isVisible(found.path) ? found.path : found.real, sandbox: { bwrap, options } };
}

async function findBubblewrap(isolation: Isolation): Promise<string> {
  if (process.platform !== "linux") throw new Error(`Isolation needs Linux. ${WITHOUT_ISOLATION}`);
  const name = isolation.bwrap ?? (process.env.OUTLAST_BWRAP || "bwrap");
  const [bwrap] = await findPrograms(name, process.env.PATH);
  if (bwrap) return bwrap;
  throw new Error(
    `Isolation needs bubblewrap, and ${name} was not found. Install it (apt install bubblewrap), ` +
      `or set OUTLAST_BWRAP to its path. ${WITHOUT_ISOLATION}`,
  );
}

/** Outer paths first, so that a listed path inside another keeps its own access. */
async function listedMounts({ read = [], write = [] }: Isolation): Promise<{ flag: string; path: string }[]> {
  const mounts = [
    ...read.map((path) => ({ flag: "--ro-bind", path: resolve(path) })),
    ...write.map((path) => ({ flag: "--bind", path: resolve(path) })),
  ];
  for (const { path } of mounts) {
    await realpath(path).catch(() => {
      throw new Error(
        `isolation lists ${path}, which does not exist or cannot be reached. Create it, or take it off the list.`,
      );
    });
  }
  return mounts.sort((a, b) => a.path.length - b.path.length);
}

/** The worker's own folders where they lie inside the system's, as /usr/src/app does in many images. */
async function privateFolders(): Promise<string[]> {
  const real = await Promise.all(
    [process.cwd(), homedir(), tmpdir(), "/usr/src"].map((path) => realpath(path).catch(() => "")),
  );
  // A service account's home may be /usr/sbin, which must stay in sight.
  const isSystem = (path: string): boolean => SYSTEM.includes(path.replace(/^\/usr(\/local)?/, "") || "/usr");
  const inside = [...new Set(real)].filter((path) => SYSTEM.some((root) => isIn(path, root)) && !isSystem(path));
  return inside.filter((path) => !inside.some((outer) => outer !== path && isIn(path, outer)));
}

function isIn(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** Each executable file that `name` may mean, in PATH order. A name with a slash is a path from the worker's folder. */
export async function findPrograms(name: string, path = "/usr/local/bin:/usr/bin:/bin"): Promise<string[]> {
  const folders = path.split(delimiter).filter(isAbsolute);
  const files = name.includes("/") ? [resolve(name)] : folders.map((folder) => join(folder, name));
  const executable = await Promise.all(files.map(isExecutable));
  return files.filter((_file, i) => executable[i]);
}

async function isExecutable(file: string): Promise<boolean> {
  try {
    await access(file, constants.X_OK);
    return (await stat(file)).isFile();
  } catch {
    return false;
  }
}

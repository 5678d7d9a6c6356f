import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "outlast-live-model");

/** The path of the model as GGUF. The first call downloads and converts it. */
export function modelFile(): string {
  const file = join(CACHE, "smollm2-135m-instruct-q8_0.gguf");
  if (existsSync(file)) return file;
  const python = join(CACHE, "python/bin/python");
  const remedy = "The model's conversion needs Python 3.10 or later, with venv, and access to PyPI and Hugging Face.";
  mkdirSync(CACHE, { recursive: true });
  run("python3", ["-m", "venv", join(CACHE, "python")], remedy);
  run(python, ["-m", "pip", "install", "--quiet", ...PYTHON_PACKAGES], remedy);
  run(python, [fileURLToPath(new URL("convert.py", import.meta.url)), MODEL, `${file}.part`], remedy);
  renameSync(`${file}.part`, file);
  return file;
}

const PYTHON_PACKAGES = ["gguf>=0.17,<1", "huggingface_hub", "safetensors"];

/** llama.cpp's server from PATH, or else from conda-forge. */
export function llamaServer(): string {
  if (spawnSync("llama-server", ["--version"]).status === 0) return "llama-server";
  const program = join(CACHE, "llama/bin/llama-server");
  if (!existsSync(program)) {
    const create = ["create", "--yes", "--quiet", "--prefix", join(CACHE, "llama"), "--channel", "conda-forge"];
    run("micromamba", [...create, "llama.cpp=*=cpu*"], "Put llama.cpp's llama-server on PATH, or install micromamba.");
  }
  return program;
}

function run(command: string, args: string[], remedy: string): void {
  const { status, error } = spawnSync(command, args, { stdio: "inherit" });
  if (status !== 0) throw new Error(`${command} failed: ${error?.message ?? `exit status ${status}`}. ${remedy}`);
}

// Runs one command after another as `outlast` would, so that they share the second that Temporal's client takes to load.
const main = new URL("../../dist/cli/main.js", import.meta.url);
const exit = process.exit.bind(process);
let runs = 0;

process.on("disconnect", () => exit());
process.on("message", async ({ args, cwd, env }) => {
  process.chdir(cwd);
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.argv = [process.execPath, main.pathname, ...args];
  process.exitCode = 0;

  const result = { code: undefined, stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    process[name].removeAllListeners("error").write = (text, done) => {
      if (result.code === undefined) result[name] += text;
      done?.();
      return true;
    };
  }
  process.exit = (code = process.exitCode) => {
    result.code ??= code;
    throw result;
  };
  await import(`${main}?${runs++}`).catch((thrown) => {
    if (thrown !== result) throw thrown;
  });
  for (const signal of ["SIGINT", "SIGTERM"]) process.removeAllListeners(signal);
  process.send(result);
});

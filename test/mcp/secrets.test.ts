import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { withoutSecrets } from "../../tools/mcp/transport/secrets.ts";
import { test } from "../support/harness.ts";
import { obedient, outcomes } from "./support.ts";

const secret = 'to/ken+"a b"???>>';
const base64 = (text: string): string => Buffer.from(text).toString("base64");

test.each([
  secret,
  encodeURIComponent(secret),
  "to%2Fken%2B%22a+b%22%3F%3F%3F%3E%3E",
  JSON.stringify(secret).slice(1, -1),
  Buffer.from(secret).toString("base64url"),
  base64(`Bearer ${secret}`),
])("a secret that a server echoes as %s is masked", (echo) => {
  expect(withoutSecrets({ text: `Bad token=${echo}.` }, [secret])).toEqual({ text: "Bad token=[secret]." });
});

test("a file in base64 is left whole", () => {
  const data = base64(`abcproduction12 is the name of a key${"x".repeat(5_000_000)}`);
  expect(withoutSecrets(data, ["production12"]) === data).toBe(true);
});

test("a program's credentials are masked wherever its settings have them, and nothing else is", async ({ start }) => {
  const program = fileURLToPath(new URL("literal-server.mjs", import.meta.url));
  const args = [
    ...["postgres://app:MARK%40in-url@db/shop", "https://example.com/?api_key=MARK-in-query&region=eu-central"],
    ...["--api-key", "MARK-after-flag", "--accessToken=MARK-in-flag", "-e", "SLACK_TOKEN=MARK-for-docker"],
    ...["--header", "Authorization: Bearer MARK-bearer", "--header", "X-Auth: MARK-header"],
    ...["--header", `Authorization:Basic ${base64("app:MARK-basic")}`],
    ...["--auth-type", "oauth-device", "--auth", "disabled", "--tokenizer", "cl100k_base", "--sort-key", "created_at"],
    ...["--no-auth", "workspace", "--key", program, "--token", "--read-only", "--title", "Basic calculator"],
    ...["-e", "POSTGRES_PASSWORD=postgres", "--password", "password", "--scheme", "bearer", "https://api.example.com"],
  ];
  const env = {
    GITHUB_PAT: "MARK-of-github",
    DB_PWD: "MARK-of-db",
    CACHE_URL: "redis://:MARK-of-redis@cache:6379",
    SQL: "Server=db;Password=MARK-of-sql;Database=inventory",
    LOCAL_DB: "postgres://postgres:postgres@localhost/shop",
    PWD: "/srv/projects",
    SSO_AUTH: "https://login.example.com",
    AUTH_MODE: "passthrough",
    GIT_AUTHOR: "Ann Example",
  };
  const secrets = [
    ...JSON.stringify([args, env]).match(/MARK[\w%-]+/g)!,
    ...["MARK@in-url", "MARK-basic", base64("app:MARK-basic"), "postgres:postgres"],
  ];
  const harmless = [
    ...["oauth-device", "disabled", "cl100k_base", "created_at", "workspace", program, "--read-only", "calculator"],
    ...["eu-central", "inventory", "postgres", env.PWD, env.SSO_AUTH, env.AUTH_MODE, env.GIT_AUTHOR],
    ...["password", "https://api.example.com"],
  ];
  const content = [{ type: "text", text: [...secrets, ...harmless].join(" | ") }];
  const script = {
    pages: { "": JSON.stringify({ tools: [{ name: "echo", inputSchema: { type: "object" } }] }) },
    answers: { echo: `"result":${JSON.stringify({ content })}` },
  };
  const literal = {
    command: process.execPath,
    args: [program, ...args],
    env: { ...env, LITERAL_SCRIPT: JSON.stringify(script) },
  };
  const { newChat } = await start({ agent: { mcp: { literal } }, model: obedient });
  const [echo] = await outcomes(newChat(), "echo");
  expect(String(echo!.result).split(" | ")).toEqual([...secrets.map(() => "[secret]"), ...harmless]);
});

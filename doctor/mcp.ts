import { ConfigError } from "../core/base/errors.ts";
import { loadPeer } from "../core/base/peer.ts";
import { causeOf } from "../core/base/text.ts";
import type { Agent } from "../core/define/agent.ts";
import type { Config } from "../core/define/config.ts";
import type { McpHttpServer, McpServer } from "../core/define/mcp.ts";
import { candidatesOf } from "../tools/mcp/discover.ts";
import { McpFailure } from "../tools/mcp/failure.ts";
import { Challenged } from "../tools/mcp/oauth/errors.ts";
import { Server } from "../tools/mcp/server.ts";
import type { connect } from "../tools/mcp/transport/connection.ts";
import { proxyVariables } from "../tools/mcp/transport/proxy.ts";
import { strayOptions } from "../tools/mcp/withhold.ts";
import { loadAll } from "../tools/search/catalogue.ts";
import type { Finding } from "./finding.ts";

type Verdict = Omit<Finding, "subject">;

/** It is no user, so that no user's token or data is touched. */
const CALLER = { actor: { id: "outlast-doctor" } };

/** Connects to each server as a worker would, and lists its tools. It calls none, and sends no user's token. */
export function examineServers(agents: Config["agents"]): Promise<Finding[]> {
  const all = Object.entries(agents).flatMap(([owner, agent]) =>
    Object.entries(agent.mcp ?? {}).map(([name, options]) => ({ owner, agent, name, options })),
  );
  const distinct = all.filter(
    (each) => each === all.find(({ name, options }) => name === each.name && options === each.options),
  );
  return Promise.all(
    distinct.map(async ({ owner, agent, name, options }) => {
      const verdict = await probe(agent, name, options).catch((error: unknown) => failed(causeOf(error, 1500)));
      return { subject: `MCP server ${name} of ${owner}`, ...verdict };
    }),
  );
}

async function probe(agent: Agent, name: string, options: McpServer): Promise<Verdict> {
  const sdk = await loadPeer(
    import("../tools/mcp/transport/connection.ts"),
    "@modelcontextprotocol/client",
    "An agent with `mcp`",
  );
  let [version, lastWords] = ["", ""];
  const watched: typeof connect = async (_, sender, listeners) => {
    const onExit = (tail: string): void => {
      lastWords = tail;
    };
    const connection = await sdk.connect(options, sender, { ...listeners, onExit });
    version = connection.protocolVersion ?? "";
    return connection;
  };
  const withoutTokens = { ...options, auth: undefined, oauth: undefined };
  const server = new Server(name, withoutTokens, { connect: watched, credentials: undefined, warn() {} });
  try {
    const tools = await server.list(CALLER, new AbortController().signal);
    const naming = { own: [], clashes: [], caller: CALLER, agent };
    const { candidates, leftOut } = candidatesOf([{ server, tools }], naming);
    const listed = `lists ${tools.length} ${tools.length === 1 ? "tool" : "tools"}, over protocol ${version}`;
    // A server that knows its users may show this caller fewer tools than them.
    const isPersonal = options.auth !== undefined || options.oauth !== undefined;
    const problems = [...strayOptions(server, tools), ...leftOut, ...(await loadAll(candidates)).leftOut];
    if (problems.length === 0) return { status: "ok", detail: listed };
    return { status: isPersonal ? "info" : "failed", detail: `${listed}. ${problems.slice(0, 5).join(" ")}` };
  } catch (error) {
    if (error instanceof ConfigError) throw error;
    if ("url" in options) return await explain(options, error);
    const fix = `Run ${options.command} yourself, and check the server's command, args, cwd and env. If it is only slow to start, raise listTimeout.`;
    return failed(`${lastWords ? `Its program exited, saying: ${lastWords}` : causeOf(error)} ${fix}`);
  } finally {
    await server.close();
  }
}

async function explain({ url, auth, oauth }: McpHttpServer, error: unknown): Promise<Verdict> {
  const kind = error instanceof McpFailure ? error.kind : undefined;
  if (oauth && error instanceof Challenged) {
    const { discover } = await import("../tools/mcp/oauth/authority.ts");
    const { authority } = await discover({ url, oauth }, error.challenge.metadataUrl);
    return { status: "info", detail: `answers, and wants a token from ${authority.url}. Its tools were not listed.` };
  }
  if (auth && kind === "unauthorized")
    return { status: "info", detail: "answers, and wants the actor's token. Its tools were not listed." };
  const said = causeOf(error, 600);
  if (kind === "unauthorized") return failed(`${said} If users sign in to it, set \`oauth\`.`);
  if (kind === "refused" || kind === "rejected" || kind === "failed")
    return failed(`${said} Check that url is its streamable HTTP endpoint, which often ends in /mcp, and its headers.`);
  const proxy =
    Object.keys(proxyVariables()).length > 0
      ? "Check HTTP_PROXY, HTTPS_PROXY and NO_PROXY too."
      : "Behind a proxy, set HTTPS_PROXY.";
  return failed(`${said} Check that it runs, and that url has its host and port. ${proxy}`);
}

function failed(detail: string): Verdict {
  return { status: "failed", detail };
}

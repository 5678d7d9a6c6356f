import { tmpdir } from "node:os";
import { findProgram } from "../../testing/programs.ts";
import { freePorts, runService, type Service } from "./service.ts";

export interface Valkey {
  url: string;
  /** As `kill -9`. */
  kill(): Promise<void>;
  /** Kills the server if it runs, and starts an empty one on the same port. */
  restart(): Promise<void>;
  /** SIGSTOP: connections stay open and nothing answers. */
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  stop(): Promise<void>;
}

/** A real Valkey on loopback that writes no file. Guard the tests with `programOrSkip("valkey-server")`. */
export async function startValkey({ password }: { password?: string } = {}): Promise<Valkey> {
  const [port] = await freePorts(1);
  const command = [
    await findProgram("valkey-server"),
    ...["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--appendonly", "no"],
    ...(password ? ["--requirepass", password] : []),
  ];
  const start = (): Promise<Service> =>
    runService(command, { cwd: tmpdir(), ready: (output) => output.includes("Ready to accept connections") });

  let service = await start();
  return {
    url: `redis://${password ? `:${encodeURIComponent(password)}@` : ""}127.0.0.1:${port}`,
    kill: () => service.kill(),
    async restart() {
      await service.kill();
      service = await start();
    },
    freeze: () => service.signal("SIGSTOP"),
    thaw: () => service.signal("SIGCONT"),
    stop: () => service.kill(),
  };
}

// Drives Debian's firefox-esr by WebDriver BiDi. Playwright cannot, since it sends commands that this build lacks.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { WebSocket } from "undici";
import type { Defer } from "../support/harness.ts";

export const FIREFOX = "/usr/bin/firefox-esr";

/** One tab. The browser resolves no name, so it reaches only the addresses that a test gives it. */
export async function openFirefox(profile: string, defer: Defer) {
  await writeFile(join(profile, "user.js"), 'user_pref("network.dns.disabled", true);\n');
  const args = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"];
  const child = spawn(FIREFOX, args, { stdio: ["ignore", "ignore", "pipe"], env: { ...process.env, HOME: profile } });
  const closed = once(child, "close");
  defer(() => child.kill() && closed);
  const address = await new Promise<string>((resolve, reject) => {
    createInterface(child.stderr).on(
      "line",
      (line) => /BiDi listening on/.test(line) && resolve(line.split(" ").at(-1)!),
    );
    void closed.then(() => reject(new Error("Firefox did not start.")));
  });
  const socket = new WebSocket(`${address}/session`);
  await once(socket, "open");

  const [replies, errors] = [[] as ((reply: any) => void)[], [] as string[]];
  socket.addEventListener("message", ({ data }) => {
    const message = JSON.parse(data);
    if (message.params?.level === "error") errors.push(message.params.text);
    replies[message.id]?.(message);
  });
  const send = async (method: string, params: object): Promise<any> => {
    const reply = await new Promise<any>((resolve) =>
      socket.send(JSON.stringify({ id: replies.push(resolve) - 1, method, params })),
    );
    if (reply.type === "error") throw new Error(`${method}: ${reply.message}`);
    return reply.result;
  };
  await send("session.new", { capabilities: {} });
  await send("session.subscribe", { events: ["log.entryAdded"] });
  const { context } = await send("browsingContext.create", { type: "tab" });
  const evaluate = async (expression: string) =>
    (await send("script.evaluate", { expression, target: { context }, awaitPromise: true })).result;
  /** Waits for an element. */
  const find = async (selector: string) => {
    const look = `const found = document.querySelector(${JSON.stringify(selector)})`;
    const { sharedId } = await evaluate(
      `new Promise(function wait(resolve) { ${look}; found ? resolve(found) : setTimeout(wait, 100, resolve) })`,
    );
    return { sharedId };
  };
  const act = (type: string, actions: object[]) =>
    send("input.performActions", { context, actions: [{ type, id: type, actions }] });

  return {
    errors,
    find,
    goto: (url: string) => send("browsingContext.navigate", { context, url, wait: "complete" }),
    reload: () => send("browsingContext.reload", { context, wait: "complete" }),
    read: async (expression: string) => JSON.parse((await evaluate(`JSON.stringify(${expression})`)).value),
    pick: async (selector: string, path: string) =>
      send("input.setFiles", { context, element: await find(selector), files: [path] }),
    /** A line's end is Enter. */
    type: (text: string) =>
      act(
        "key",
        [...text.replaceAll("\n", "\ue007")].flatMap((value) => ["keyDown", "keyUp"].map((type) => ({ type, value }))),
      ),
    click: async (selector: string) =>
      act("pointer", [
        { type: "pointerMove", x: 0, y: 0, origin: { type: "element", element: await find(selector) } },
        ...["pointerDown", "pointerUp"].map((type) => ({ type, button: 0 })),
      ]),
  };
}

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createGateway } from "outlast/gateway";
import type { Page } from "playwright-core";
import { launchBrowser } from "../../test/support/browser.ts";
import { now } from "../clock.ts";
import { type Figure, median, spreadOf } from "../figures.ts";
import { withRig } from "../rig.ts";

const [SHORT, LONG] = [20, 1000];
const ROUNDS = 7;
const LAST = "The last question.";

/** Opens the chat page in Chromium, on a short and a long conversation by turns. The long one has rolled over several times. */
export function page(): Promise<Figure[]> {
  return withRig({}, async (rig) => {
    const limits = { messagesPerMinute: 100_000, requestsPerMinute: 100_000 };
    const gateway = createGateway({ client: await rig.clientFor("bench"), agents: ["bench"], limits });
    const server = createServer(gateway.listener);
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const browser = await launchBrowser();
    try {
      for (const turns of [SHORT, LONG]) await fill(`${url}/agents/bench/conversations/${turns}`, turns);
      const tab = await browser.newPage({ reducedMotion: "reduce", bypassCSP: true });
      const [short, long, earlier]: [number[], number[], number[]] = [[], [], []];
      for (let round = 0; round < ROUNDS; round++) {
        short.push(await open(tab, `${url}/#/bench/${SHORT}`));
        long.push(await open(tab, `${url}/#/bench/${LONG}`));
        earlier.push(await showEarlier(tab));
      }
      return [
        { name: `The page opens ${SHORT} turns`, ...spreadOf(short), unit: "ms" },
        { name: `The page opens ${LONG} turns`, ...spreadOf(long), unit: "ms" },
        { name: "The long one against the short one", value: median(long) / median(short), unit: "x", atMost: 1.5 },
        { name: `It shows ${SHORT} earlier turns`, ...spreadOf(earlier), unit: "ms" },
      ];
    } finally {
      await browser.close();
      gateway.close();
      server.close().closeAllConnections();
    }
  });
}

async function fill(conversation: string, turns: number): Promise<void> {
  for (let turn = 1; turn <= turns; turn++) {
    const text = turn === turns ? LAST : `Question ${turn}. `.padEnd(200, "lorem ipsum ");
    const [headers, body] = [{ "content-type": "application/json" }, JSON.stringify({ text, messageId: `m${turn}` })];
    const response = await fetch(`${conversation}/messages`, { method: "POST", headers, body });
    if (!response.ok) throw new Error(await response.text());
    await (await fetch(`${conversation}/messages/m${turn}`)).json();
  }
}

/** From the start of the navigation until the last turn is on the page. */
async function open(tab: Page, url: string): Promise<number> {
  await tab.goto("about:blank");
  const start = now();
  await tab.goto(url, { waitUntil: "commit" });
  await tab.waitForFunction(`document.querySelector(".turn:last-child")?.textContent.includes("${LAST}")`);
  return now() - start;
}

async function showEarlier(tab: Page): Promise<number> {
  const start = now();
  await tab.evaluate(`document.querySelector(".turns > button").click()`);
  await tab.waitForFunction(`document.querySelectorAll(".turn").length > ${SHORT}`);
  return now() - start;
}

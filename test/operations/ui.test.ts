import { startDevServer } from "outlast/testing";
import { expect } from "vitest";
import { launchBrowser } from "../support/browser.ts";
import { test } from "../support/harness.ts";
import { programOrSkip } from "../support/programs.ts";
import { MARKUP, support, untilWaiting } from "./support.ts";

const chromium = await programOrSkip("chromium");

test.skipIf(!chromium)("the stock UI answers the four questions after a worker's restart", async ({ start, defer }) => {
  const server = await startDevServer({ ui: true });
  defer(server.stop);
  const w = await start({ ...support, settings: { address: server.address } });
  const chat = w.client.conversation("agent", "ticket", { actor: { id: "ann" } });
  await untilWaiting(chat, MARKUP);
  await expect.poll(() => w.client.list({ status: "waiting" })).toHaveLength(1);
  await w.worker.shutdown();
  await w.addWorker(support);

  const browser = await launchBrowser();
  defer(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  const urls: string[] = [];
  page.on("request", (request) => urls.push(request.url()));
  // With no GPU, a running workflow's animations take a whole core.
  await page.addInitScript(`const sheet = new CSSStyleSheet();
    sheet.replaceSync("*, ::before, ::after { animation: none !important; transition: none !important }");
    document.adoptedStyleSheets = [sheet];`);
  const query = encodeURIComponent('OutlastActor="ann" AND OutlastStatus="waiting"');
  await page.goto(`${server.uiUrl}/namespaces/default/workflows?query=${query}`);
  await page.getByRole("link", { name: chat.workflowId }).click();

  await page.getByText("refund waits for an approval").waitFor();
  await page.getByText('step 1 · "![x](http://localhost:9/x.png)').waitFor();
  await page.getByText('track_parcel • order: "A-1042"').click();
  await page.getByText("The carrier has no record of this parcel.").first().waitFor();

  await page.getByRole("tab", { name: "User Metadata" }).click();
  const details = page.frameLocator('iframe[src*="Spend"]').locator("body");
  const text = await details.filter({ hasText: "Waiting for 1 decision" }).innerText();
  for (const part of ["cost 0.0135", "refund waits for an approval"]) expect(text).toContain(part);
  expect(await details.locator("a, img").count()).toBe(0);

  await page.getByRole("tab", { name: "Queries" }).click();
  await page.getByRole("button", { name: "context" }).click();
  await page.getByText("transcript", { exact: true }).click();
  await page.getByRole("button", { name: "Run Query" }).click();
  await page.getByText("user: ![x]").waitFor();
  // Proxies log URLs.
  expect(urls.filter((url) => /A-1042|x\.png|carrier/.test(url))).toEqual([]);
});

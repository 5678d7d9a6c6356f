import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { attachment, defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { startIssuer } from "../gateway/issuer.ts";
import { serveGateway } from "../gateway/support.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { PNG } from "../support/png.ts";
import { FIREFOX, openFirefox } from "./firefox.ts";
import { refundOf, refunds } from "./stage.ts";
import { pen } from "./support.ts";

test.runIf(TEST_ALL && existsSync(FIREFOX))(
  "in Firefox, a user signs in, attaches, approves, and reads the answer through a reload",
  { timeout: 240_000 },
  async ({ start, folder, defer }) => {
    const [{ done, tools }, answer] = [refunds(), pen()];
    const run = () => attachment({ data: PNG, mediaType: "image/png", name: "kyoto.png" });
    const photo = defineTool({ description: "Finds it.", input: z.object({}), effect: "read", run });
    const [{ client }, issuer, tab] = await Promise.all([
      start({
        agent: { tools: { ...tools, photo } },
        model: [{ calls: [refundOf("A-1"), { tool: "photo" }] }, { stream: answer }],
      }),
      startIssuer(defer),
      openFirefox(folder, defer),
    ]);
    const auth = { ...issuer.auth, forwardToken: false };
    const { url } = await serveGateway(defer, { client, auth, mayApprove: ({ isOwner }) => isOwner });
    const all = (selector: string, property: string) =>
      tab.read(`[...document.querySelectorAll("${selector}")].map((each) => each.${property})`);
    const bill = join(folder, "bill.png");
    await writeFile(bill, PNG);

    await tab.goto(`${url}#token=${await issuer.token("ann")}`);
    await tab.pick("input[type=file]", bill);
    await tab.find("[aria-label='Remove bill.png']");
    await tab.reload();
    await tab.click(".composer textarea");
    await tab.type("Refund A-1.\n");
    await tab.find(".call.good");
    await tab.click(".request .primary[aria-disabled=false]");
    answer.write("これは");
    await tab.find(".markdown");
    await tab.reload();
    answer.end("**「返金済み」**です");
    await tab.find(".facts");
    expect(await all(".bubble > p, .markdown strong", "textContent")).toEqual(["Refund A-1.", "「返金済み」"]);
    await expect.poll(() => all("img", "naturalWidth")).toEqual([1, 1]);
    expect([done, tab.errors, await tab.read("location.hash")]).toEqual([
      ["A-1"],
      [],
      expect.not.stringContaining("token"),
    ]);
  },
);

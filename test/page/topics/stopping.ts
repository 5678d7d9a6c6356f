import { once } from "node:events";
import { defineTool, wakeTool } from "outlast";
import { z } from "zod";
import { gate } from "../../support/cli.ts";
import { cast, chatIn, HELD, holdClock, test } from "../stage.ts";
import { pen } from "../support.ts";

export function stopping(): void {
  const [first, second, third] = [pen(), pen(), pen()];
  const pens = { "One.": first, "Two.": second, "Three.": third };
  const report = defineTool({
    description: "Writes a report.",
    input: z.object({}),
    effect: "read",
    timeout: HELD,
    background: { after: "10ms" },
    run: (_, { signal }) => once(signal, "abort"),
  });
  const later = [{ tool: "report" }, { tool: "remind", input: { after: "3d", message: "Ask about the parcel." } }];
  const agent = cast({
    agent: { tools: { report, remind: wakeTool() } },
    model: ({ text, step }) => (text in pens ? { stream: pens[text] } : step === 0 ? { calls: later } : "Under way."),
  });

  test("a double press stops one thing, and what was stopped or never sent says so", async ({
    stage,
    gatewayTo,
    newTab,
    expect,
  }) => {
    const [{ url }, tab] = await Promise.all([gatewayTo(agent), newTab()]);
    const { page } = tab;
    const cancelled = () => tab.requests.filter(({ url }) => url.endsWith("/cancel")).map(({ body }) => body.messageId);
    await page.goto(url);
    await tab.say("Start.");
    await tab.ended(1);
    await tab.sees("report is running in the background");
    await tab.sees(/^Wake-up on .*: Ask about the parcel\.$/);
    await tab.say("One.");
    first.write("Once upon");
    await tab.sees("Once upon");
    await tab.say("Two.");
    await tab.sees("Queued");
    expect(await tab.accessibilityFaults()).toEqual([]);

    const advanceClock = await holdClock(tab);
    await tab.button("Stop").last().click();
    second.write("Secondly");
    await tab.sees("Secondly");
    await advanceClock(800);
    await tab.button("Stop").last().click();

    // Once the wake-up is gone, the call's Stop moves to where its Cancel was.
    await advanceClock(1000);
    const chat = await chatIn(tab, stage.client);
    const place = (await page.getByRole("button", { name: "Cancel the wake-up" }).boundingBox())!;
    const press = () => page.mouse.click(place.x + place.width - 4, place.y + place.height / 2);
    await press();
    await page.getByText("Ask about the parcel.").last().and(page.locator(".pending *")).waitFor({ state: "detached" });
    await press();
    expect(await chat.wakeups()).toEqual([]);
    expect(cancelled()).toEqual([tab.sent()[1].messageId]);

    await advanceClock(1000);
    await Promise.all([page.waitForResponse("**/calls/*/cancel"), tab.button("Stop report").click()]);
    second.end(".");
    await page.locator(".pending").waitFor({ state: "detached" });
    expect(await page.locator(".call .status").first().textContent()).toBe("Stopped");

    await tab.say("Three.");
    third.write("Thirdly");
    await tab.sees("Thirdly");
    await tab.say("Four.");
    await tab.button("Withdraw").click();
    await tab.sees("Withdrawn.");
    await tab.say("Five.");
    await tab.sees("Queued");
    await expect.poll(() => chat.queued()).toHaveLength(1);
    await stage.temporal.workflow.getHandle(chat.workflowId).terminate();
    await tab.sees("so this was not sent");

    await page.evaluate(() => sessionStorage.clear());
    await page.reload();
    await tab.sees("so this was not sent");
    expect(await tab.said()).toEqual([
      "Start.",
      "Under way.",
      "One.",
      "Once upon",
      "Two.",
      "Secondly.",
      "Three.",
      "Four.",
      "Five.",
    ]);
    expect(await page.locator(".turn .note").allTextContents()).toEqual([
      "Stopped before the reply was finished.",
      "The conversation ended before this answer was finished.",
      "Withdrawn.",
    ]);
    expect(await page.locator(".working").count()).toBe(0);
    expect(await tab.accessibilityFaults()).toEqual([]);
    await tab.button("Discard").click();
    await page.getByText("Five.").waitFor({ state: "detached" });
  });

  const started = { read: gate(), idempotent: gate(), once: gate() };
  const effects = ["read", "idempotent", "once"] as const;
  const slow = (effect: (typeof effects)[number]) =>
    defineTool({
      description: "Takes long.",
      input: z.object({}),
      effect,
      timeout: HELD,
      run: started[effect].wait,
    });
  const rationed = cast({
    agent: { tools: Object.fromEntries(effects.map((effect) => [effect, slow(effect)])) },
    modelOptions: { quota: { tokensPerMinute: 1 } },
    model: [{ calls: effects.map((tool) => ({ tool })) }],
  });

  test("counts no stop as a failed attempt, and stops a wait for the model's quota", async ({
    gatewayTo,
    newTab,
    expect,
  }) => {
    const [{ url }, tab] = await Promise.all([gatewayTo(rationed), newTab()]);
    await tab.page.goto(url);
    await tab.say("Start.");
    await Promise.all(effects.map((effect) => started[effect].reached));
    await tab.button("Stop").click();
    await tab.ended(1);
    expect(await tab.page.locator(".call .status").allTextContents()).toEqual([
      "Stopped",
      "Stopped",
      "Outcome unknown",
    ]);

    await tab.say("Go on.");
    await tab.sees("Waiting for the model, which is busy");
    await tab.button("Stop").click();
    await tab.ended(2);
    expect(await tab.page.locator(".turn .note").allTextContents()).toEqual(["Stopped.", "Stopped."]);
  });
}

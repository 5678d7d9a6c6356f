import { cast, refundOf, refunds, test } from "../stage.ts";

export function phone(): void {
  const wide = "wide".repeat(40);
  const text = `${wide}\n\n| ${wide} |\n|---|\n| 1 |\n\n\`\`\`\n${wide}\n\`\`\``;
  const run = () => Promise.reject(new Error("The line went dead."));
  const agent = cast({
    agent: { tools: { refund: { ...refunds().tools.refund, onUnknown: "hold", run } } },
    model: [{ text, calls: [refundOf(wide)] }, { calls: [refundOf("A-2")] }, "Done."],
  });

  test("fits a phone in the dark, loses no message on a poor network, and settles calls", async ({
    stage,
    gatewayTo,
    newTab,
    expect,
  }) => {
    const { url } = await gatewayTo(agent, { limits: { bodyBytes: 1000 } });
    const phone = { viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true };
    const tab = await newTab({ ...phone, colorScheme: "dark" });
    const { page, field } = tab;
    await page.goto(url);

    // The message arrives, but no answer comes back until after a reload.
    await page.route("**/agents/*/conversations/**", async (route) => {
      if (route.request().method() === "POST" && tab.sent().length === 1) await route.fetch();
      await route.abort();
    });
    await tab.say(wide);
    expect(await field.inputValue()).toBe(`${wide}\n`);
    await tab.button("Send").tap();
    await tab.sees("This message is kept");
    const asked = page.waitForEvent("dialog").then((dialog) => dialog.accept().then(() => dialog.type()));
    await page.reload();
    expect(await asked).toBe("beforeunload");
    await tab.sees("This message is kept");
    await page.unrouteAll({ behavior: "wait" });
    await tab.sees("Approval needed");
    expect(await tab.said()).toEqual([wide, expect.stringContaining(wide)]);
    expect(new Set(tab.sent().map(({ messageId }) => messageId)).size).toBe(1);

    await field.fill(wide.repeat(10));
    await tab.button("Send").tap();
    await tab.sees(/Not delivered\. A body may have/);
    const overflowing = await page.evaluate(() =>
      [...document.querySelectorAll("html, .scroller, .call, .arguments, .reply, .composer")]
        .filter((each) => each.scrollWidth > Math.min(each.clientWidth, 320))
        .map((each) => each.className),
    );
    expect(overflowing).toEqual([]);
    expect(await tab.accessibilityFaults()).toEqual([]);
    await tab.button("Edit").tap();
    expect(await field.inputValue()).toBe(wide.repeat(10));

    await field.fill("Never mind.");
    await tab.button("Send").tap();
    await tab.button("Withdraw").tap();
    await tab.sees("Withdrawn.");
    expect(stage.mockOf(agent).requests).toHaveLength(1);
    expect(await tab.button("Approve").count()).toBe(1);

    await tab.button("Conversations").tap();
    expect(await page.locator("dialog li").textContent()).toMatch(/^wide.*Waiting$/);
    await page.getByRole("link", { name: "New conversation" }).tap();
    await tab.sees("How can I help?");
    await page.locator("dialog").waitFor({ state: "detached" });

    await page.goBack();
    for (const choice of ["It did not happen", "It happened"]) {
      await tab.button("Approve").tap();
      await tab.button(choice).tap();
    }
    await tab.ended(1);
    expect(await page.locator(".call :is(.status, .decision)").allTextContents()).toEqual([
      ...["Failed", "Approved by you", "Settled as not done by you"],
      ...["Done · 1 failed attempt", "Approved by you", "Settled as done by you"],
    ]);
  });
}

import type { Request } from "playwright-core";
import { newId } from "../../gateway/support.ts";
import { scheduledIn } from "../../support/history.ts";
import { cast, test } from "../stage.ts";
import { pen } from "../support.ts";

export function longConversation(): void {
  const held = pen();
  const agent = cast({
    model: ({ text }) => (text === "Go on." ? { stream: held } : `Re: ${text}`),
  });

  test("scrolls only for a reader at the end, and catches up after silence, hiding and a reset", async ({
    stage,
    gatewayTo,
    newTab,
    expect,
  }) => {
    const { client, temporal, histories } = stage;
    const gateway = await gatewayTo(agent);
    const id = newId();
    const path = `/agents/${agent}/conversations/${id}`;
    const past = Array.from({ length: 45 }, (_, index) => [
      { role: "user", text: `${index + 1}`, id: `m${index + 1}` },
      { role: "assistant", text: `Re: ${index + 1}` },
    ]);
    const { workflowId } = (await gateway.post(`${path}/import`, { messages: past.flat() })).body;
    const chat = client.conversationOf(workflowId);
    const tab = await newTab();
    const { page, messages } = tab;
    await page.clock.install();
    await page.goto(`${gateway.url}/#/${agent}/${id}`);
    await tab.ended(20);
    expect((await tab.said())[0]).toBe("26");
    expect(await page.locator("h1").textContent()).toBe("1");
    const gap = () => messages.evaluate((each) => each.scrollHeight - each.scrollTop - each.clientHeight);
    const topOf = async (text: string) => (await messages.getByText(text, { exact: true }).boundingBox())!.y;
    await expect.poll(gap).toBeLessThan(2);

    await tab.say("Go on.");
    held.write(`${"Line.\n\n".repeat(30)}First.`);
    await tab.sees("First.");
    await expect.poll(gap).toBeLessThan(2);
    await messages.evaluate((each) => each.scrollTo(0, 0));
    await tab.button("Go to the latest").waitFor();
    const before = await topOf("Re: 26");
    await tab.button("Show earlier messages").click();
    await tab.ended(40);
    held.write(`${"\n\nLine.".repeat(30)}\n\nSecond.`);
    await tab.sees("Second.");
    expect(Math.abs((await topOf("Re: 26")) - before)).toBeLessThan(2);

    await tab.button("Go to the latest").click();

    const isStream = (request: Request) => request.url().endsWith("/events");
    await Promise.all([page.waitForResponse((each) => isStream(each.request())), page.clock.fastForward(45_000)]);

    // A headless tab is never hidden. One that is lets go of its stream, and catches up when it is shown.
    const setHidden = (value: boolean) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
      }, value);
    const letGo = page.waitForEvent("requestfailed", isStream);
    await setHidden(true);
    held.end("\n\nThird.");
    await letGo;
    await setHidden(false);
    await tab.ended(41);
    expect((await tab.said()).at(-1)).toBe(`${"Line.".repeat(30)}First.${"Line.".repeat(30)}Second.Third.`);
    await expect.poll(gap).toBeLessThan(2);

    stage.mockOf(agent).play(() => "Anew.");
    const lastReply = scheduledIn(await histories(chat)).findLast(
      (each) => each.activityType?.name === "outlast.model",
    );
    await temporal.workflowService.resetWorkflowExecution({
      namespace: "default",
      workflowExecution: { workflowId },
      workflowTaskFinishEventId: lastReply!.workflowTaskCompletedEventId,
      requestId: id,
    });
    await tab.sees("Anew.");
    expect((await tab.said()).slice(-3)).toEqual(["Re: 45", "Go on.", "Anew."]);

    // An edit that is made elsewhere, of a message that is not loaded here, takes every loaded turn with it.
    await gateway.post(`${path}/messages`, { text: "Third.", replaces: "m3" });
    await tab.comesToSay(["1", "Re: 1", "2", "Re: 2", "Third.", "Anew."]);
    expect(await tab.button("Show earlier messages").count()).toBe(0);
    await chat.end();
    await tab.sees("This conversation has ended");
    expect(await tab.field.count()).toBe(0);
  });
}

import { codeTool, defineTool, handoffTool } from "outlast";
import { z } from "zod";
import { cast, chatIn, test } from "../stage.ts";
import { hasFocus } from "../support.ts";

export function editing(): void {
  const book = defineTool({
    description: "Books a trip.",
    input: z.object({ to: z.string() }),
    effect: "once",
    run: () => "Booked.",
    undo: () => {},
  });
  const mail = { ...book, undo: undefined };
  const find = defineTool({ description: "Finds.", input: z.object({ n: z.int() }), effect: "read", run: () => 1 });
  const code = "await Promise.all([1, 2, 3, 4, 5, 6].map((n) => tools.find({ n })));";
  let answers = 0;
  const billing = cast({ model: ({ text }) => `Bill ${++answers}: ${text}` });
  const trip = [
    { tool: "book", input: { to: "Rome" } },
    { tool: "mail", input: { to: "Ann" } },
  ];
  const agent = cast({
    agent: {
      tools: {
        book,
        mail,
        find,
        run_code: codeTool(),
        to_billing: handoffTool(billing, { description: "For bills." }),
      },
    },
    model: ({ text, step }) => {
      if (text === "Find all." && step === 0) return { calls: [{ tool: "run_code", input: { code } }] };
      if (text === "Pay.") return { text: "One moment.", calls: [{ tool: "to_billing", input: {} }] };
      return text === "Book." && step === 0 ? { calls: trip } : `Re: ${text}`;
    },
  });

  test("edits, regenerates, forks, renames and deletes by keyboard, and shows speakers, undos and scripts", async ({
    stage,
    gatewayTo,
    newTab,
    expect,
  }) => {
    const [{ url }, tab] = await Promise.all([gatewayTo(agent), newTab({ viewport: { width: 1000, height: 700 } })]);
    const { page, field } = tab;
    const { keyboard } = page;
    const all = (selector: string) => page.locator(selector).allTextContents();
    const focused = () => page.evaluate(() => document.activeElement!.ariaLabel ?? document.activeElement!.textContent);
    /** Goes back from the focus to the nearest button with that name, and presses it. */
    const press = async (name: string) => {
      for (let tabs = 0; (await focused()) !== name; tabs++) {
        expect(tabs, name).toBeLessThan(30);
        await keyboard.press("Shift+Tab");
      }
      await keyboard.press("Enter");
    };
    await page.goto(url);
    await tab.say("Book.");
    await tab.ended(1);
    const chat = await chatIn(tab, stage.client);
    await chat.turn(tab.sent()[0].messageId).undo();
    await tab.sees("book (undone)");
    await expect
      .poll(async () => (await all(".undo")).sort())
      .toEqual(["Not undone: mail (Ann), because its tool cannot be undone.", "Undone: book (Rome)"]);

    await tab.say("Pay.");
    await tab.ended(2);
    expect(await all(".speaker, .top .tag")).toEqual([billing, agent, agent, billing]);
    await tab.say("Thanks.");
    await tab.ended(3);
    await press("Regenerate");
    await tab.sees("Bill 3: Thanks.");
    expect(await hasFocus(field)).toBe(true);
    await tab.ended(3);
    expect((await tab.said()).slice(-3)).toEqual([expect.stringMatching(/^Bill 1/), "Thanks.", "Bill 3: Thanks."]);

    await press("Edit the message");
    await keyboard.press("Escape");
    await keyboard.press("Shift+Tab");
    await press("Edit the message");
    await keyboard.press("ControlOrMeta+A");
    await keyboard.type("Later.");
    expect(await tab.accessibilityFaults()).toEqual([]);
    await keyboard.press("Enter");
    await tab.comesToSay(["Book.", "Re: Book.", "Later.", "Re: Later."]);
    expect([await hasFocus(field), await all(".speaker, .top .tag")]).toEqual([true, [agent]]);

    await press("Edit the message");
    await keyboard.press("Escape");
    await press("Fork from here");
    await tab.comesToSay(["Book.", "Re: Book."]);
    await expect.poll(() => all("nav li .one-line[dir]")).toEqual(["Book. (fork)", "Book."]);

    await press("Rename the conversation");
    await keyboard.type("Rome");
    expect(await tab.accessibilityFaults()).toEqual([]);
    await keyboard.press("Enter");
    await expect.poll(() => all("nav li .one-line[dir], h1")).toEqual(["Rome", "Book.", "Rome"]);
    const fork = await chatIn(tab, stage.client);
    expect(await fork.describe()).toMatchObject({ title: "Rome", open: true });
    await expect.poll(focused).toBe("Rename the conversation");

    await keyboard.press("Tab");
    await keyboard.press("Enter");
    await expect.poll(focused).toBe("Cancel");
    expect(await tab.accessibilityFaults()).toEqual([]);
    await keyboard.press("Tab");
    await keyboard.press("Enter");
    await tab.sees("How can I help?");
    expect(await all("nav li .one-line[dir]")).toEqual(["Book."]);
    await expect.poll(() => hasFocus(field)).toBe(true);
    await expect(fork.describe()).rejects.toMatchObject({ code: "not_found" });

    await tab.say("Find all.");
    await tab.ended(1);
    expect(await all(".turn > .call .tool, .script-calls > details pre")).toEqual(["run_code", code]);
    expect(await all(".script-calls .call")).toHaveLength(5);
    await press("Show all 6 calls");
    await expect.poll(() => all(".script-calls .call")).toEqual([1, 2, 3, 4, 5, 6].map((n) => `find${n}Done`));
  });
}

import { readFile } from "node:fs/promises";
import { attachment, defineTool } from "outlast";
import { z } from "zod";
import { serveGateway } from "../../gateway/support.ts";
import { PNG } from "../../support/png.ts";
import { cast, chatIn, type Tab, test } from "../stage.ts";

const PAGE = "<script>document.title = 'ran'</script>";
const LONG = `${"京".repeat(99)}\n`.repeat(1000);

/** Pastes or drops a file that is made in the page: text, or a photo of noise, which no format can make small. */
function give({ page }: Tab, how: "paste" | "drop", name: string, text?: string): Promise<void> {
  return page.locator(".composer textarea").evaluate(
    async (field, { how, name, text }) => {
      const canvas = new OffscreenCanvas(640, 480);
      const noise = new ImageData(640, 480);
      for (let at = 0; at < noise.data.length; at++) noise.data[at] = at % 4 === 3 ? 255 : Math.random() * 255;
      canvas.getContext("2d")!.putImageData(noise, 0, 0);
      const content = text ?? (await canvas.convertToBlob());
      const data = new DataTransfer();
      data.items.add(new File([content], name, { type: text ? "" : "image/png" }));
      const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
      field.dispatchEvent(how === "paste" ? new ClipboardEvent(how, init) : new DragEvent(how, init));
    },
    { how, name, text },
  );
}

/** Typing a long text would take the browser seconds. */
function write({ field }: Tab, text: string): Promise<void> {
  return field.evaluate((field: HTMLTextAreaElement, value) => {
    Object.assign(field, { value }).dispatchEvent(new Event("input", { bubbles: true }));
  }, text);
}

export function files(): void {
  const run = () => [
    attachment({ data: PNG, mediaType: "image/png", name: "kyoto.png" }),
    attachment({ data: Buffer.from(PAGE), mediaType: "text/html", name: "plan.bat" }),
  ];
  const agent = cast({
    agent: { tools: { photo: defineTool({ description: "Finds it.", input: z.object({}), effect: "read", run }) } },
    model: [{ calls: [{ tool: "photo" }] }, "Here it is."],
  });

  test("attaches by button, paste and drop, through a reload and an outage, and shows a tool's files", async ({
    stage,
    gatewayTo,
    newTab,
    expect,
  }) => {
    const [{ url }, tab] = await Promise.all([gatewayTo(agent), newTab()]);
    const { page, messages } = tab;
    await page.goto(url);
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), tab.button("Attach files").press("Enter")]);
    const picked = (name: string, buffer: Buffer) => ({ name, buffer, mimeType: "application/octet-stream" });
    await chooser.setFiles([
      picked("really-a-png.jpg", PNG),
      picked("unwanted.txt", Buffer.from("No.")),
      picked("fake.png", Buffer.from(PAGE)),
      picked("tool.exe", Buffer.from([77, 90, 0, 255])),
      picked("empty.txt", Buffer.alloc(0)),
      picked("large.pdf", Buffer.alloc(300_000)),
    ]);
    await tab.sees("large.pdf was not attached");
    expect(await page.locator(".draft [role=alert]").allTextContents()).toEqual([
      expect.stringMatching(/^fake.png was not attached. It is not an image/),
      expect.stringMatching(/^tool.exe .* cannot read this kind of file/),
      "empty.txt was not attached. It is empty.",
      expect.stringMatching(/It has 292.97 KB, and the limit is 280.\d+ KB/),
    ]);
    await tab.button("Remove unwanted.txt").click();
    await write(tab, LONG);
    await tab.sees("and the limit is 256 KB. Shorten it, or send it in parts.");
    await write(tab, "");
    await give(tab, "drop", "notes.md", "# 京都");
    await give(tab, "paste", "large.png");
    await tab.button("Remove large.jpg").waitFor();

    await page.route("**/uploads", (route) => route.abort());
    await page.reload();
    await tab.button("Remove large.jpg").waitFor();
    await tab.button("Send").click();
    await tab.sees("This message is kept");
    await page.reload();
    await tab.sees("This message is kept");
    // The first try at each image fails too.
    await page.route("**/attachments/**", (route) => route.abort(), { times: 3 });
    await page.unroute("**/uploads");
    await tab.ended(1);

    const chat = await chatIn(tab, stage.client);
    const { cursor } = (await chat.transcript()).find(({ type }) => type === "turn_started")!;
    const sent = await Promise.all([0, 1, 2].map((index) => chat.attachment(cursor, index)));
    expect(sent.map((file) => file?.mediaType)).toEqual(["image/png", "text/markdown", "image/jpeg"]);
    expect(Buffer.from(sent[1]!.data).toString()).toBe("# 京都");
    const drawn = () =>
      messages
        .locator("img")
        .evaluateAll((all: HTMLImageElement[]) => all.map((img) => `${img.alt} ${img.naturalWidth}`));
    await expect.poll(drawn, { timeout: 60_000 }).toEqual(["really-a-png.jpg.png 1", "large.jpg 640", "kyoto.png 1"]);

    const save = messages.getByRole("button", { name: "Download plan.bat.html" });
    const [download] = await Promise.all([page.waitForEvent("download"), save.press("Enter")]);
    expect([download.suggestedFilename(), await readFile(await download.path(), "utf8")]).toEqual([
      "plan.bat.html",
      PAGE,
    ]);
    expect(await tab.accessibilityFaults()).toEqual([]);
    const kept = `new Promise((resolve) => { indexedDB.open("outlast").onsuccess = ({ target }) => {
      target.result.transaction("files").objectStore("files").count().onsuccess = ({ target }) => resolve(target.result) } })`;
    expect(await page.evaluate(kept)).toBe(0);
  });

  test("offers to attach a message that is too large", async ({ start, folder, defer, newTab, expect }) => {
    const [{ client }, tab] = await Promise.all([start({ settings: { storage: folder } }), newTab()]);
    await tab.page.goto((await serveGateway(defer, { client })).url);
    await write(tab, LONG);
    await tab.sees("The message is too large: it has 291.99 KB, and the limit is 256 KB.");
    await tab.field.press("Enter");
    await tab.button("Attach it as a file").click();
    await tab.button("Remove message.txt").waitFor();
    expect(await tab.field.inputValue()).toBe("");
    await tab.say("Sum it up.");
    await tab.comesToSay(["Sum it up.", "Done."]);
    const bodies = tab.requests.flatMap(({ body }) => body ?? []);
    expect(bodies.map(({ attachments }) => Buffer.from(attachments[0].data, "base64").toString() === LONG)).toEqual([
      true,
    ]);
  });
}

import { UrlElicitationRequiredError } from "@modelcontextprotocol/sdk/types.js";
import { serveGateway } from "../../gateway/support.ts";
import { REDIRECT, startProtected } from "../../mcp/oauth-support.ts";
import { calls, newKey, obedient, said, startServer } from "../../mcp/support.ts";
import { test } from "../stage.ts";
import { byToken } from "../support.ts";

const FORM = {
  type: "object",
  properties: {
    name: { type: "string", title: "Name", description: "As in your passport." },
    bags: { type: "integer", minimum: 0, maximum: 3, default: 1 },
    seat: {
      type: "string",
      title: "Seat",
      oneOf: [
        { const: "A", title: "Aisle" },
        { const: "W", title: "Window" },
      ],
    },
    meals: { type: "array", title: "Meals", items: { type: "string", enum: ["lunch", "dinner"] }, default: ["lunch"] },
    insured: { type: "boolean", title: "Insure the trip" },
  },
  required: ["name", "seat"],
};

export function mcpServers(): void {
  test("lets a user sign in to an MCP server, fill in its form and open its link", async ({
    start,
    defer,
    newTab,
    expect,
  }) => {
    const notes = await startProtected(defer, { listsOpenly: true });
    const answers: unknown[] = [];
    let payments = 0;
    const trips = await startServer(defer, {
      book: {
        async run(_, { server, requestId }) {
          const options = { relatedRequestId: requestId, timeout: 240_000 };
          answers.push(await server.elicitInput({ message: "Who flies?", requestedSchema: FORM }, options));
        },
      },
      settle: {
        run() {
          if (++payments > 1) return said("Paid.");
          const url = "https://pаy.example/1";
          throw new UrlElicitationRequiredError([{ mode: "url", message: "Pay here.", url, elicitationId: "1" }]);
        },
      },
    });
    const [{ client }, tab] = await Promise.all([
      start({
        agent: { mcp: { notes: { url: notes.url, oauth: { redirectUrl: REDIRECT } }, trips: { url: trips.url } } },
        model: obedient,
        settings: { keys: newKey() } as object,
      }),
      newTab(),
    ]);
    const { url } = await serveGateway(defer, { client, auth: byToken });
    await tab.page.goto(`${url}#token=ann`);
    await tab.say(calls("whoami"));
    const link = tab.page.getByRole("link", { name: `Sign in (${new URL(notes.issuer).host})` });
    const href = (await link.getAttribute("href"))!;
    expect(await tab.page.locator(".request").textContent()).toMatch(/^Sign in to notes.*It asks for: read/);
    // The provider sends the user back in a new tab, which lacks the token.
    const comeBack = (account: string) =>
      tab.page.evaluate(
        (address) =>
          new Promise<void>((heard) => {
            new BroadcastChannel("outlast sign-in").onmessage = () => heard();
            open(address, "_blank", "noopener");
          }),
        notes.visit(href, account).replace(new URL(REDIRECT).origin, url),
      );
    // Until the link is opened from this page, whoever comes back from it may be someone else.
    await comeBack("Bob");
    await link.dispatchEvent("contextmenu");
    await comeBack("Ann");
    await tab.ended(1);
    expect(await tab.page.locator(".call .status").textContent()).toBe("Done");
    expect([...notes.access.values()].map(({ account }) => account)).toEqual(["Ann"]);

    await tab.say(calls("book", "settle"));
    // The address has a Cyrillic letter.
    await tab.page.getByRole("link", { name: "Open (xn--py-7kc.example)" }).waitFor();
    await tab.page.getByRole("textbox", { name: "Name" }).fill("Ann");
    await tab.page.getByLabel("Seat").selectOption("Window");
    await tab.page.getByLabel("dinner").check();
    expect(await tab.accessibilityFaults()).toEqual([]);
    await tab.button("I have finished").press("Enter");
    await tab.page.getByRole("textbox", { name: "Name" }).press("Enter");
    await tab.ended(2);
    const content = { name: "Ann", bags: 1, seat: "W", meals: ["lunch", "dinner"], insured: false };
    expect([answers, payments]).toEqual([[{ action: "accept", content }], 2]);
  });
}

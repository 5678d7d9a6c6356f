import { seconds, startIssuer } from "../../gateway/issuer.ts";
import { cast, refundOf, refunds, test } from "../stage.ts";

export function users(): void {
  const { done, tools } = refunds();
  const agent = cast({
    agent: { tools },
    model: ({ text, step }) => (text === "Refund A-1." && step === 0 ? { calls: [refundOf("A-1")] } : `Re: ${text}`),
  });

  test("keeps users apart, under a path, with tokens that reach no URL", async ({
    gatewayTo,
    newTab,
    defer,
    expect,
  }) => {
    const issuer = await startIssuer(defer);
    const { url, server } = await gatewayTo(agent, {
      basePath: "/help/chat",
      auth: { ...issuer.auth, forwardToken: false },
      isApprover: ({ id }) => id === "dana",
    });
    const logged: string[] = [];
    server.on("request", (request) => logged.push(`${request.url} ${request.headers.referer}`));
    const home = `${url}/help/chat`;
    const [ann, other] = await Promise.all([newTab(), newTab()]);

    await ann.page.goto(`${home}#token=${await issuer.token("ann")}`);
    await ann.say("Refund A-1.");
    await ann.sees("Waiting for an approver");
    expect(await ann.button("Approve").count()).toBe(0);
    const { hash } = new URL(ann.page.url());
    expect(hash).toMatch(new RegExp(`^#/${agent}/\\w+$`));

    await other.page.goto(`${home}/${hash}`);
    const paste = async (token: string) => {
      await other.page.getByLabel("Access token").fill(token);
      await other.button("Sign in").click();
    };
    await other.sees("Sign in to chat");
    await paste("nonsense");
    await other.sees("That token was refused");
    await paste(await issuer.token("bob"));
    await other.sees("No conversations yet");
    await other.sees("How can I help?");
    await other.say("Hello.");
    await other.ended(1);
    expect(other.page.url()).toBe(`${home}/${hash}`);
    expect(await other.said()).toEqual(["Hello.", "Re: Hello."]);

    // Bob's token runs out with a message unsent. Dana, next in his tab, must neither see it nor send it.
    await other.page.route("**/messages", (route) => route.abort());
    await other.say("Private.");
    await other.sees("This message is kept");
    await other.page.goto(`${home}/#token=${await issuer.token("bob", { exp: seconds(-1) })}`);
    await other.sees("Your sign-in has expired");
    await other.page.unrouteAll({ behavior: "wait" });
    await paste(await issuer.token("dana"));
    await other.sees("How can I help?");
    await other.page.getByRole("link", { name: "Requests" }).click();
    await other.sees(`${agent}, for ann`);
    await other.button("Approve").click();
    await ann.ended(1);
    await ann.sees("Approved by dana");
    expect(done).toEqual(["A-1"]);
    expect(await ann.said()).toEqual(["Refund A-1.", "Re: Refund A-1."]);
    expect(await ann.page.locator("nav li").count()).toBe(1);
    expect(await other.page.locator("nav li").count()).toBe(0);

    await other.button("Sign out").click();
    await paste(await issuer.token("bob"));
    await other.page.getByRole("link", { name: "Hello." }).click();
    await other.ended(2);
    expect(await other.said()).toEqual(["Hello.", "Re: Hello.", "Private.", "Re: Private."]);
    await other.button("Sign out").click();
    expect(await other.page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toMatch(/eyJ|bob/);

    // This token runs out while the page sits idle.
    await ann.page.goto(`${home}#token=${await issuer.token("ann", { exp: seconds(2) })}`);
    await ann.sees("Your sign-in has expired");
    expect(await ann.page.locator("body").textContent()).not.toContain("A-1");
    expect(logged.filter((line) => line.includes("eyJ") || !line.startsWith("/help/chat"))).toEqual([]);
  });
}

import { UrlElicitationRequiredError } from "@modelcontextprotocol/sdk/types.js";
import { agentTool, defineTool } from "outlast";
import { expect } from "vitest";
import { z } from "zod";
import { REDIRECT, startProtected } from "../mcp/oauth-support.ts";
import { calls, newKey, obedient, said, startServer } from "../mcp/support.ts";
import { test } from "../support/harness.ts";
import { TEST_ALL } from "../support/long.ts";
import { editorAt } from "./acp-support.ts";
import { serveGateway } from "./support.ts";

const FORM = { type: "object", properties: { seat: { type: "string" } }, required: ["seat"] };
const ELICITS = { elicitation: { form: {}, url: {} } };

test.runIf(TEST_ALL)("ACP shows forms, links, sign-ins and a sub-agent's approval", async ({ world, defer }) => {
  const [w, keys] = [await world({ model: obedient }), newKey()];
  const notes = await startProtected(defer, { listsOpenly: true });
  const linked = new Set<string>();
  const airline = await startServer(defer, {
    book: {
      run: async (_, { server, requestId: relatedRequestId }) =>
        said(
          JSON.stringify(await server.elicitInput({ message: "Seat?", requestedSchema: FORM }, { relatedRequestId })),
        ),
    },
    link: {
      run({ url }) {
        if (linked.has(url)) return said("Linked.");
        linked.add(url);
        throw new UrlElicitationRequiredError([{ mode: "url", message: "Link it", url, elicitationId: "1" }]);
      },
    },
  });
  const pay = defineTool({
    description: "Pays.",
    input: z.object({}),
    effect: "once",
    needsApproval: true,
    run: () => 1,
  });
  const agent = {
    mcp: { airline: { url: airline.url }, notes: { url: notes.url, oauth: { redirectUrl: REDIRECT } } },
    tools: { clerk: agentTool("clerk", { description: "Pays." }) },
  };
  await w.addWorker({ agent, config: { agents: { clerk: { model: w.model(), tools: { pay } } } } }, { keys });
  const client = await w.addClient({ keys });
  const web = await serveGateway(defer, { client });
  const begin = async (capabilities: object, ...wanted: Parameters<typeof calls>) => {
    const editor = await editorAt(defer, web.url, { capabilities });
    return { ...editor, replying: editor.prompt(await editor.newSession(), calls(...wanted)) };
  };

  const form = await begin(ELICITS, "book");
  const asked = await form.nextQuestion();
  expect(asked.params).toMatchObject({ mode: "form", message: "airline asks: Seat?", requestedSchema: FORM });
  asked.answer({ action: "accept", content: {} });
  (await form.nextQuestion()).answer({ action: "accept", content: { seat: "aisle" } });
  await form.replying;
  expect(form.lines()).toEqual(["book: completed", expect.stringContaining("was not taken"), "agent: Done."]);
  expect(form.updates.find(({ rawOutput }) => rawOutput)!.rawOutput).toContain("aisle");

  const plain = await begin({}, ["link", { url: "https://pay.example/1" }]);
  (await plain.nextQuestion()).choose("allow");
  await plain.replying;
  expect(plain.lines()).toEqual([
    "link: completed",
    "agent: airline asks: Link it <https://pay.example/1>",
    "agent: Done.",
  ]);

  const consent = await begin(ELICITS, "whoami");
  const link = await consent.nextQuestion();
  link.answer({ action: "accept" });
  await client.finishSignIn(notes.visit(link.params.url, "Ann"), { actor: "any" });
  await consent.replying;
  expect(consent.lines()).toEqual(["whoami: completed", "agent: Done."]);

  const parent = await begin({}, ["clerk", { task: calls("pay") }]);
  (await parent.nextQuestion()).choose("allow");
  await parent.replying;
  expect(parent.lines()).toEqual(["clerk: completed", "clerk: pay: completed", "agent: Done."]);
  expect(web.errors).toEqual([]);
});

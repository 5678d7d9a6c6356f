import { OutlastError } from "../../core/base/errors.ts";
import { clip } from "../../core/base/text.ts";
import { checkOptions } from "../../core/checks/options.ts";
import { replyParts } from "../mock/options.ts";
import type { MockReply, MockReplyParts, MockRequest } from "../mock/types.ts";
import type { Script, ScriptedCall, ScriptedReply } from "./types.ts";

/** The agent did not do what its test's script foresaw. */
export class ScriptError extends OutlastError {
  override name = "ScriptError";
}

export interface TestControls {
  restartWorker(): Promise<void>;
  /** Fails the test. */
  fail(error: unknown): void;
}

/** Plays one agent's script. `whose` is undefined for the agent under test. */
export class ScriptPlayer {
  readonly sent: MockRequest[] = [];
  readonly #script: Script;
  readonly #whose: string | undefined;
  readonly #controls: TestControls;

  constructor(script: Script, whose: string | undefined, controls: TestControls) {
    this.#script = script;
    this.#whose = whose;
    this.#controls = controls;
  }

  async reply(request: MockRequest): Promise<MockReply> {
    // Outlast asks a prompted model whether it meant a call that it wrote beside words. A script means its calls.
    if (request.messages.at(-1)?.texts[0]?.startsWith("[Your reply has both words and a tool call")) return "RUN";
    const next = this.#script[this.sent.push(request) - 1];
    try {
      if (next === undefined) throw this.#overrun(request);
      return this.#onTheWire(typeof next === "function" ? await next(request) : next, request);
    } catch (error) {
      this.#controls.fail(error);
      return { fault: "denied" };
    }
  }

  checkUsedUp(): void {
    const used = this.sent.length;
    const left = this.#script.slice(used).map((reply, index) => `  ${used + index + 1}. ${describe(reply)}`);
    if (left.length === 0) return;
    const asked = `the model was asked for ${used} of its ${replies(this.#script.length)}`;
    throw new ScriptError(`${this.#name()} was not used up: ${asked}. These are left:\n${left.join("\n")}`);
  }

  #onTheWire(reply: ScriptedReply, request: MockRequest): MockReply {
    if (typeof reply === "string") return reply;
    const { output, fault, calls = [], ...parts } = reply;
    if (fault === "restart") this.#controls.restartWorker().catch(this.#controls.fail);
    const isPrompted =
      request.tools.length === 0 &&
      /^```tool_call$/m.test(request.system || (request.messages[0]?.texts.join("\n") ?? ""));
    const texts = [parts.text, output === undefined ? undefined : JSON.stringify(output)];
    const text = [...texts, ...(isPrompted ? calls.map(asText) : [])].filter(Boolean).join("\n\n");
    const wire: MockReplyParts = {
      ...parts,
      ...(text && { text }),
      ...(!isPrompted && calls.length > 0 && { calls }),
      ...(fault && { fault: fault === "restart" ? "hang" : fault }),
    };
    checkOptions(replyParts, wire, `script.${this.sent.length - 1}`);
    return wire;
  }

  #overrun({ text, results, messages }: MockRequest): ScriptError {
    const calls = messages.at(-2)?.calls ?? [];
    const lines = results.map(({ id, isError, content }) => {
      const tool = calls.find((call) => call.id === id)?.tool ?? "a tool";
      return `  ${tool} ${isError ? "failed" : "returned"}: ${clip(JSON.stringify(content), 400)}`;
    });
    const about = lines.length > 0 ? `:\n${lines.join("\n")}\n` : ` ${JSON.stringify(clip(text, 400))}.\n`;
    const where = this.#whose === undefined ? "script" : `subAgents[${JSON.stringify(this.#whose)}]`;
    return new ScriptError(
      `${this.#name()} was overrun: it has ${replies(this.#script.length)}, and the model was asked for another, ` +
        `to${about}Add a reply to ${where}, if the agent should go on from there.`,
    );
  }

  #name(): string {
    return this.#whose === undefined ? "The script" : `The script of the sub-agent "${this.#whose}"`;
  }
}

function asText(call: ScriptedCall): string {
  const input = "arguments" in call ? call.arguments : JSON.stringify(call.input ?? {});
  return `\`\`\`tool_call\n{"name": ${JSON.stringify(call.tool)}, "arguments": ${input}}\n\`\`\``;
}

function describe(reply: Script[number]): string {
  return typeof reply === "function" ? "(a function)" : clip(JSON.stringify(reply), 200);
}

function replies(count: number): string {
  return `${count} ${count === 1 ? "reply" : "replies"}`;
}

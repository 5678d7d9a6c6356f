import { clip } from "../../core/base/text.ts";
import { questionIn } from "../../core/journal/request.ts";
import { totalTokens } from "../../core/journal/usage.ts";
import type { ConversationEvent } from "../../core/views/events.ts";
import { count, exactJson } from "../output/terminal.ts";
import { undoLine } from "./follow-up.ts";
import type { Screen } from "./screen.ts";

type EventOf<Type> = Extract<ConversationEvent, { type: Type }>;

/** Draws one turn from its events, whether they are live or from the past. */
export class TurnView {
  readonly #screen: Screen;
  readonly #running = new Map<string, { label: string; detail: string }>();
  readonly #questions = new Map<string, string>();
  readonly #used: string[] = [];
  /** The model failures that this step has shown, since an outage repeats the same one. */
  readonly #causes = new Set<string>();
  #startedAt: number | undefined;
  #waiting = "waiting for the model";
  #stopping = false;

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  show(event: ConversationEvent): void {
    const screen = this.#screen;
    switch (event.type) {
      case "turn_started":
        this.#startedAt = Date.parse(event.at);
        break;
      case "turn_retried":
        this.#startedAt = Date.parse(event.at);
        this.#causes.clear();
        screen.line("(The turn was retried.)", "dim");
        break;
      case "turn_steered":
        if (event.answers) screen.line(`  ${this.#questions.get(event.answers) ?? ""} > ${event.text}`, "dim");
        else screen.line(`> ${event.text}`, "bold");
        break;
      case "handed_off":
        screen.line(`(${event.to} takes over from ${event.from}.)`, "dim");
        break;
      case "text_delta":
        screen.stream(event.text);
        break;
      case "reasoning_delta":
        this.#waiting = "thinking";
        break;
      case "text_reset":
        screen.withdraw();
        break;
      case "model_replied":
        screen.commit(event.text);
        this.#waiting = "waiting for the model";
        this.#causes.clear();
        break;
      case "model_queued":
        this.#waiting = "waiting for the model's quota";
        break;
      case "model_retrying":
        this.#retrying(event);
        break;
      case "call_started":
        this.#running.set(event.callId, { label: `${event.tool} ${clip(exactJson(event.input), 80)}`, detail: "" });
        break;
      case "call_progress":
        this.#setDetail(event.callId, event.text);
        break;
      case "call_retrying":
        this.#setDetail(event.callId, `attempt ${event.attempt} failed, retrying: ${event.error}`);
        break;
      case "call_backgrounded":
        this.#running.delete(event.callId);
        this.#used.push(`${event.tool} (running)`);
        screen.line(`… ${event.tool} goes on in the background`, "dim");
        break;
      case "call_finished":
        this.#finishCall(event);
        break;
      case "call_resolved":
        screen.line(`✓ ${event.tool} did succeed after all`, "green");
        break;
      case "call_undone":
      case "call_not_undone":
        screen.line(...undoLine(event));
        break;
      case "wakeup_set":
        screen.line(`… wakes at ${event.wakeup.at}: ${clip(event.wakeup.message, 80)}`, "dim");
        break;
      case "wakeup_cancelled":
        screen.line(`(The wake-up at ${event.wakeup.at} was cancelled.)`, "dim");
        break;
      case "warning":
        screen.line(`! ${event.message}`, "yellow");
        break;
      case "request_opened":
        if (event.request.kind === "question")
          this.#questions.set(event.request.id, questionIn(event.request).question);
        this.#setDetail(event.request.callId, "waiting for a decision");
        break;
      case "request_answered":
        if (event.messageId !== undefined) break;
        screen.line(`  ${event.verdict} by ${event.by}${event.reason ? `: ${event.reason}` : ""}`, "dim");
        break;
      case "compacted":
        screen.line(
          `(Earlier messages were ${event.method === "summarize" ? "summarised" : "left out"} to make room.)`,
          "dim",
        );
        break;
      case "gap":
        screen.line("(Part of this conversation is past Temporal's retention.)", "dim");
        break;
      case "turn_ended":
        this.#end(event);
        return;
    }
    this.#showStatus();
  }

  stopping(): void {
    this.#stopping = true;
    this.#showStatus();
  }

  #showStatus(): void {
    const calls = [...this.#running.values()].map(({ label, detail }) => `${label} ${detail}`);
    if (this.#stopping) this.#screen.status([...calls, "stopping (Ctrl-C again leaves)"]);
    else this.#screen.status(calls.length > 0 ? calls : [this.#waiting]);
  }

  #retrying({ model, error, nextModel, retryAt }: EventOf<"model_retrying">): void {
    const cause = `! ${model} failed, and the turn will try again: ${error}`;
    if (!this.#causes.has(cause)) this.#screen.line(cause, "yellow");
    this.#causes.add(cause);
    this.#waiting = `next attempt at ${new Date(retryAt).toLocaleTimeString()} (Ctrl-C stops): ${nextModel}`;
  }

  #setDetail(callId: string, detail: string): void {
    const call = this.#running.get(callId);
    if (call) call.detail = `· ${detail}`;
  }

  #finishCall({ callId, tool, status, error, input }: EventOf<"call_finished">): void {
    const label =
      input === undefined ? (this.#running.get(callId)?.label ?? tool) : `${tool} ${clip(exactJson(input), 80)}`;
    this.#running.delete(callId);
    this.#used.push(status === "ok" ? tool : `${tool} (${status})`);
    if (status === "ok") this.#screen.line(`✓ ${label}`, "green");
    else this.#screen.line(`✗ ${label} · ${status}: ${clip(error?.message ?? "", 300)}`, "yellow");
  }

  #end({ error, usage, at }: EventOf<"turn_ended">): void {
    this.#screen.status([]);
    if (error)
      this.#screen.line(error.reason === "cancelled" ? "Stopped." : `${error.reason}: ${error.message}`, "red");
    const tools = [...new Set(this.#used)].map((name) => {
      const times = this.#used.filter((each) => each === name).length;
      return times > 1 ? `${name} ×${times}` : name;
    });
    const tokens = `${usage.estimated ? "about " : ""}${count(totalTokens(usage), "token")}`;
    const facts = [tools.join(", ") || "no tools", tokens];
    if (usage.cost !== undefined) facts.push(`cost ${Number(usage.cost.toPrecision(2))}`);
    if (this.#startedAt !== undefined) facts.push(`${((Date.parse(at) - this.#startedAt) / 1000).toFixed(1)} s`);
    this.#screen.line(facts.join(" · "), "dim");
    this.#screen.line();
  }
}

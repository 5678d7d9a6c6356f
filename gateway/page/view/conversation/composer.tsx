import type { ComponentChildren, RefObject } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { jsonBytes } from "../../../../core/base/json.ts";
import { formatBytes } from "../../../../core/base/text.ts";
import type { DraftFiles } from "../../hooks/use-draft-files.ts";
import { useFileDrop } from "../../hooks/use-file-drop.ts";
import { fitsAsFile, roomIn, TEXT_FILE } from "../../state/files.ts";
import { CurrentSession } from "../context.ts";
import { LocalFiles } from "../files/local-files.tsx";
import { Icon } from "../icon.tsx";
import { Problem } from "../problem.tsx";

interface Props {
  agent: string;
  text: string;
  draft: DraftFiles;
  field: RefObject<HTMLTextAreaElement | null>;
  onInput(text: string): void;
  onSend(): void;
  /** Set while a turn runs. */
  onStop: (() => void) | undefined;
}

/** In Safari, the Enter that ends an IME composition has `isComposing` false, and only this key code marks it. */
const COMPOSING_KEY_CODE = 229;

export function Composer({ agent, text, draft, field, onInput, onSend, onStop }: Props): ComponentChildren {
  useLayoutEffect(() => resize(field.current), [text]);
  const { limits } = useContext(CurrentSession);
  const picker = useRef<HTMLInputElement>(null);
  const isOver = useFileDrop(draft.add);
  const textBytes = jsonBytes(text.trim());
  const isLong = textBytes > limits.textBytes;
  const excess = draft.files.length > 0 ? -roomIn(limits, text.trim(), draft.files) : 0;
  const isReady = (text.trim() !== "" || draft.files.length > 0) && !isLong && excess <= 0 && !draft.isReading;

  const submit = (event: Event): void => {
    event.preventDefault();
    if (isReady) onSend();
    field.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (isSendKey(event)) submit(event);
  };
  const stop = (): void => {
    onStop?.();
    if (!isTouch()) field.current?.focus();
  };
  const onPaste = (event: ClipboardEvent): void => {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // A spreadsheet or a word processor puts a picture of its text beside the text.
    if (files.length === 0 || (types.includes("text/html") && types.includes("text/plain"))) return;
    event.preventDefault();
    void draft.add([...files]);
  };
  const onPick = (input: HTMLInputElement): void => {
    void draft.add([...(input.files ?? [])]);
    // Or picking the same file again would change nothing.
    input.value = "";
    if (!isTouch()) field.current?.focus();
  };
  const attachText = async (): Promise<void> => {
    if (draft.isReading) return;
    const isAdded = await draft.add([new File([text], TEXT_FILE.name)]);
    if (isAdded && field.current?.value === text) onInput("");
    field.current?.focus();
  };

  return (
    <>
      <div class="draft">
        <LocalFiles
          files={draft.files}
          onRemove={(file) => {
            draft.discard([file]);
            if (!isTouch()) field.current?.focus();
          }}
        />
        {draft.isReading && (
          <p class="note" role="status">
            Attaching…
          </p>
        )}
        {draft.problems.map((problem) => (
          <Problem key={problem} text={problem} />
        ))}
        {isLong && (
          <Problem
            text={`The message is too large: it has ${formatBytes(textBytes)}, and the limit is ${formatBytes(limits.textBytes)}. `}
          >
            {fitsAsFile(text, draft.files, limits) ? (
              <button type="button" class="text-button" onClick={attachText}>
                Attach it as a file
              </button>
            ) : (
              "Shorten it, or send it in parts."
            )}
          </Problem>
        )}
        {!isLong && excess > 0 && (
          <Problem
            text={`With its files, the message is ${formatBytes(excess)} too large. Shorten it, or remove a file.`}
          />
        )}
      </div>
      {isOver && <div class="drop">Drop files to attach them</div>}
      <form class="composer" onSubmit={submit}>
        <textarea
          ref={field}
          rows={1}
          dir="auto"
          aria-label="Message"
          placeholder={`Message ${agent}`}
          value={text}
          onInput={(event) => onInput(event.currentTarget.value)}
          onKeyDown={onKeyDown}
          onPaste={onPaste}
        />
        {onStop && (
          <button type="button" class="button stop" onClick={stop}>
            <Icon name="stop" />
            Stop
          </button>
        )}
        <button
          type="button"
          class="icon-button attach"
          aria-label="Attach files"
          title="Attach files"
          onClick={() => picker.current?.click()}
        >
          <Icon name="clip" />
        </button>
        <input ref={picker} type="file" multiple hidden onChange={({ currentTarget }) => onPick(currentTarget)} />
        <button type="submit" class="send" aria-label="Send" title="Send" disabled={!isReady}>
          <Icon name="up" />
        </button>
      </form>
    </>
  );
}

export function isSendKey(event: KeyboardEvent): boolean {
  if (event.key !== "Enter" || event.isComposing || event.keyCode === COMPOSING_KEY_CODE) return false;
  // A touch keyboard has no other way to start a line.
  return event.ctrlKey || event.metaKey || !(event.shiftKey || isTouch());
}

export function isTouch(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}

/** The form keeps its height meanwhile, or the messages above it would grow for a moment and lose their place. */
function resize(field: HTMLTextAreaElement | null): void {
  if (!field?.form) return;
  field.form.style.minHeight = `${field.form.offsetHeight}px`;
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
  field.form.style.minHeight = "";
}

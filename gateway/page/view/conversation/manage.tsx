import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { TITLE_LENGTH } from "../../../../core/wire/conversation.ts";
import type { Api } from "../../net/api.ts";
import { Icon, type IconName } from "../icon.tsx";
import { Dialog } from "./dialog.tsx";

interface Props {
  api: Api;
  path: string;
  title: string;
  /** Absent once the conversation has ended, since it then keeps its title. */
  onRenamed: ((title: string) => void) | undefined;
  onDeleted(): void;
}

/** The buttons that rename and delete a conversation, each with its dialog. */
export function Manage({ api, path, title, onRenamed, onDeleted }: Props): ComponentChildren {
  const [open, setOpen] = useState<"Rename" | "Delete">();
  const field = useRef<HTMLInputElement>(null);
  const close = (): void => setOpen(undefined);
  const button = (job: NonNullable<typeof open>, icon: IconName): ComponentChildren => (
    <button
      type="button"
      class="icon-button"
      aria-label={`${job} the conversation`}
      aria-haspopup="dialog"
      title={job}
      onClick={() => setOpen(job)}
    >
      <Icon name={icon} />
    </button>
  );
  const rename = async (): Promise<void> => {
    const next = field.current?.value.trim() ?? "";
    await api.post(`${path}/rename`, { title: next });
    onRenamed?.(next);
  };
  const remove = (): Promise<void> => api.fetch(path, { method: "DELETE" }).then(onDeleted);

  return (
    <div class="manage">
      {onRenamed && button("Rename", "pencil")}
      {button("Delete", "bin")}
      {open === "Rename" && (
        <Dialog title="Rename this conversation" labels={["Save", "Saving…"]} onConfirm={rename} onClose={close}>
          <input
            ref={field}
            class="field"
            dir="auto"
            aria-label="Title"
            defaultValue={title}
            maxLength={TITLE_LENGTH}
            pattern=".*\S.*"
            required
            onFocus={(event) => event.currentTarget.select()}
          />
        </Dialog>
      )}
      {open === "Delete" && (
        <Dialog
          title="Delete this conversation?"
          labels={["Delete", "Deleting…"]}
          isDangerous
          onConfirm={remove}
          onClose={close}
        >
          <p>Its messages and files are removed for good. What the agent has already done stays done.</p>
        </Dialog>
      )}
    </div>
  );
}

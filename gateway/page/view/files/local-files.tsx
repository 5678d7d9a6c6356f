import type { ComponentChildren } from "preact";
import type { LocalFile } from "../../net/file-store.ts";
import { Icon } from "../icon.tsx";
import { FileLabel } from "./shared-files.tsx";

interface Props {
  files: readonly LocalFile[];
  onRemove?(file: LocalFile): void;
}

/** The files of a draft, or of a message that has not had its turn. */
export function LocalFiles({ files, onRemove }: Props): ComponentChildren {
  if (files.length === 0) return null;
  return (
    <ul class="files" aria-label="Attached files">
      {files.map((file) => (
        <li key={file.id} class="file">
          <Icon name="clip" />
          <FileLabel {...file} />
          {onRemove && (
            <button
              type="button"
              class="icon-button small"
              aria-label={`Remove ${file.name}`}
              onClick={() => onRemove(file)}
            >
              <Icon name="cross" />
            </button>
          )}
        </li>
      ))}
    </ul>
  );
}

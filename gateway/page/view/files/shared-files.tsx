import type { ComponentChildren, RefObject } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { formatBytes } from "../../../../core/base/text.ts";
import { safeNameOf } from "../../../file-names.ts";
import { type Api, apiErrorOf } from "../../net/api.ts";
import { backoffMs, pause } from "../../net/pause.ts";
import { isImage, type SharedFile } from "../../state/files.ts";
import { CurrentConversation, CurrentSession } from "../context.ts";
import { Icon } from "../icon.tsx";
import { Problem } from "../problem.tsx";

/** Time for the browser to begin saving, before it loses the bytes. */
const SAVING_MS = 60_000;

/** The files of a message or a call. An image is shown, and each can be saved. */
export function SharedFiles({ files }: { files: readonly SharedFile[] }): ComponentChildren {
  const { path } = useContext(CurrentConversation);
  if (files.length === 0) return null;
  return (
    <ul class="files" aria-label="Files">
      {files.map((file) => (
        <FileView key={file.path} file={{ ...file, path: path + file.path }} />
      ))}
    </ul>
  );
}

function FileView({ file }: { file: SharedFile }): ComponentChildren {
  const { api } = useContext(CurrentSession);
  const [isSaving, setSaving] = useState(false);
  const [problem, setProblem] = useState<string>();
  const name = safeNameOf(file);
  const save = async (): Promise<void> => {
    if (isSaving) return;
    setSaving(true);
    setProblem(undefined);
    try {
      const href = URL.createObjectURL(await load(api, file));
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
    } catch (error) {
      setProblem(apiErrorOf(error).message);
    }
    setSaving(false);
  };
  return (
    <li>
      {isImage(file) && <Picture file={file} name={name} />}
      <button type="button" class="file" onClick={save}>
        <Icon name={isSaving ? "spinner" : "download"} />
        <span class="unseen">Download </span>
        <FileLabel name={name} bytes={file.bytes} />
      </button>
      <Problem text={problem} />
    </li>
  );
}

export function FileLabel({ name, bytes }: { name: string; bytes: number }): ComponentChildren {
  return (
    <>
      <bdi class="one-line" title={name}>
        {name}
      </bdi>{" "}
      <small>{formatBytes(bytes)}</small>
    </>
  );
}

/** Its frame has a fixed height, so that an image which arrives moves nothing. */
function Picture({ file, name }: { file: SharedFile; name: string }): ComponentChildren {
  const { api } = useContext(CurrentSession);
  const frame = useRef<HTMLDivElement>(null);
  const isNear = useHasComeNear(frame);
  const [{ url, problem }, setState] = useState<{ url?: string; problem?: string }>({});
  useEffect(() => {
    const lifetime = new AbortController();
    const { signal } = lifetime;
    void (async () => {
      for (let failures = 0; isNear && !signal.aborted; failures++) {
        try {
          const url = URL.createObjectURL(await load(api, file, signal));
          signal.addEventListener("abort", () => URL.revokeObjectURL(url));
          return setState({ url });
        } catch (thrown) {
          const error = apiErrorOf(thrown);
          setState({ problem: error.message });
          if (!error.isTransient) return;
          await pause(backoffMs(failures, error), signal);
        }
      }
    })();
    return () => lifetime.abort();
  }, [isNear]);
  return (
    <div ref={frame} class="picture">
      {url ? (
        <a href={url} target="_blank" rel="noopener" title="Open at full size">
          <img src={url} alt={name} onError={() => setState({ problem: "This image cannot be shown." })} />
        </a>
      ) : (
        <p class="note">{problem}</p>
      )}
    </div>
  );
}

function useHasComeNear(element: RefObject<HTMLElement | null>): boolean {
  const [isNear, setNear] = useState(false);
  useEffect(() => {
    const root = element.current?.closest(".scroller");
    const observer = new IntersectionObserver(
      (entries) => entries.some(({ isIntersecting }) => isIntersecting) && setNear(true),
      { root, rootMargin: "100%" },
    );
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return isNear;
}

/** A blob's address has this page's origin, so the blob gets no type that a browser would run, whatever a proxy says. */
async function load(api: Api, file: SharedFile, signal?: AbortSignal): Promise<Blob> {
  const blob = await (await api.fetch(file.path, { signal })).blob();
  return blob.slice(0, blob.size, isImage(file) ? file.mediaType : "application/octet-stream");
}

import { useRef, useState } from "preact/hooks";
import { MEDIA_LIMITS } from "../../../core/define/attachment.ts";
import type { LocalFile } from "../net/file-store.ts";
import { randomId } from "../net/outbox.ts";
import { readFile } from "../net/read-file.ts";
import type { Session } from "../net/session.ts";
import { problemOf, roomIn } from "../state/files.ts";

export interface DraftFiles {
  files: readonly LocalFile[];
  /** Why each file of the last that were picked was left out. */
  problems: readonly string[];
  isReading: boolean;
  /** Resolves to whether all of them were added. */
  add(picked: readonly File[]): Promise<boolean>;
  /** Changes the list, and leaves the files' bytes in the store. */
  set(files: readonly LocalFile[]): void;
  discard(files: readonly LocalFile[]): void;
}

/** A photo that is made smaller leaves this much for the message's text. */
const TEXT_ROOM_BYTES = 8192;

/** The files of the message that is being written. They outlast a reload. */
export function useDraftFiles({ storage, fileStore, limits }: Session, draftKey: string): DraftFiles {
  const key = `files of ${draftKey}`;
  const [problems, setProblems] = useState<readonly string[]>([]);
  const [reading, setReading] = useState(0);
  const [files, setFiles] = useState<readonly LocalFile[]>(() => storage.get<LocalFile[]>(key) ?? []);
  // Reading a file takes a while, and meanwhile the list may change.
  const latest = useRef({ files, key, queue: Promise.resolve(true) }).current;
  latest.key = key;

  const store = (next: readonly LocalFile[]): void => {
    latest.files = next;
    storage.set(latest.key, next.length > 0 ? next : undefined);
    setFiles(next);
  };
  const set = (next: readonly LocalFile[]): void => {
    setProblems([]);
    store(next);
  };
  const addOne = async (picked: File, left: number): Promise<void> => {
    const share = (roomIn(limits, "", latest.files) - TEXT_ROOM_BYTES) / left;
    const { data, ...about } = await readFile(picked, Math.min(share, MEDIA_LIMITS.image.bytes));
    const file = { ...about, id: randomId(), bytes: data.byteLength };
    const problem = problemOf(file, latest.files, limits);
    if (problem) throw new Error(problem);
    await fileStore.put(file.id, data);
    store([...latest.files, file]);
  };
  const addAll = async (picked: readonly File[]): Promise<boolean> => {
    const refused: string[] = [];
    for (const [index, file] of picked.entries()) {
      const images = picked.slice(index).filter(({ type }) => type.startsWith("image/")).length;
      await addOne(file, Math.max(1, images)).catch(({ message }: Error) =>
        refused.push(`${file.name} was not attached. ${message}`),
      );
    }
    setProblems(refused);
    setReading((count) => count - 1);
    return refused.length === 0;
  };

  return {
    files,
    problems,
    isReading: reading > 0,
    set,
    add(picked) {
      setReading((count) => count + 1);
      latest.queue = latest.queue.then(() => addAll(picked));
      return latest.queue;
    },
    discard(unwanted) {
      fileStore.remove(unwanted);
      set(latest.files.filter((file) => !unwanted.includes(file)));
    },
  };
}

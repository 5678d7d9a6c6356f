import { useEffect, useRef, useState } from "preact/hooks";

/** Takes the files that are dropped anywhere on the page. Returns whether some are being held over it. */
export function useFileDrop(onFiles: (files: File[]) => void): boolean {
  const [isOver, setOver] = useState(false);
  const take = useRef(onFiles);
  take.current = onFiles;
  useEffect(() => {
    const lifetime = new AbortController();
    // Each element that the pointer crosses has an enter and a leave of its own.
    let depth = 0;
    const on = (type: "dragenter" | "dragover" | "dragleave" | "drop", act: (files: FileList) => void): void => {
      const listener = (event: DragEvent): void => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        // Or the browser would leave the page, to open the file.
        event.preventDefault();
        act(event.dataTransfer.files);
        setOver(depth > 0);
      };
      addEventListener(type, listener, { signal: lifetime.signal });
    };
    on("dragenter", () => depth++);
    on("dragover", () => (depth ||= 1));
    on("dragleave", () => depth--);
    on("drop", (files) => {
      depth = 0;
      take.current([...files]);
    });
    return () => lifetime.abort();
  }, []);
  return isOver;
}

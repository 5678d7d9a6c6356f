// How a file is typed and named when it is given to a browser. The gateway and the page both use it.
import { MEDIA_FORMATS, type MediaType } from "../core/define/attachment.ts";

const SIGNATURES: [MediaType, RegExp][] = [
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^474946383[79]61/],
  ["image/webp", /^52494646.{8}57454250/],
];

/** Extensions that fit a format besides its own. No program runs a file that has one. */
const ALSO: Partial<Record<string, string[]>> = {
  jpeg: ["jpg"],
  html: ["htm"],
  md: ["markdown"],
  txt: ["json", "jsonl", "log", "toml", "tsv", "yaml", "yml"],
};

/** The type that an image's first bytes prove. Browsers only ever draw these, unlike SVG. */
export function imageTypeOf(data: Uint8Array): MediaType | undefined {
  const start = Array.from(data.subarray(0, 12), (byte) => byte.toString(16).padStart(2, "0")).join("");
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}

/** The media type that a name's extension stands for. */
export function typeOfName(name: string): MediaType | undefined {
  const extension = /\.(\w+)$/.exec(name)?.[1]?.toLowerCase() ?? "";
  const types = Object.keys(MEDIA_FORMATS) as MediaType[];
  return types.find((type) => MEDIA_FORMATS[type] === extension || ALSO[MEDIA_FORMATS[type]]?.includes(extension));
}

/** The name with no path and no hidden character, and with its type's extension, so that "run.bat" is saved as text. */
export function safeNameOf({ name, mediaType }: { name: string; mediaType: string }): string {
  const plain = name.replace(/[\p{Cc}\p{Cs}\p{Bidi_Control}\p{Zl}\p{Zp}"*/:<>?\\|]/gu, "_");
  const stem = [...plain.replace(/^[\s.]+/, "")].slice(0, 120).join("").trim() || "file";
  return typeOfName(stem) === mediaType ? stem : `${stem}.${MEDIA_FORMATS[mediaType as MediaType] ?? "bin"}`;
}

const MB = 1024 * 1024;

/** Each media type that a model can be given, with the format name that providers know it by. */
export const MEDIA_FORMATS = {
  "image/png": "png",
  "image/jpeg": "jpeg",
  "image/gif": "gif",
  "image/webp": "webp",
  "application/pdf": "pdf",
  "text/csv": "csv",
  "text/html": "html",
  "text/plain": "txt",
  "text/markdown": "md",
  "application/msword": "doc",
  "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
  "application/vnd.ms-excel": "xls",
  "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
} as const;

export type MediaType = keyof typeof MEDIA_FORMATS;

/** Bedrock's limits for one request, which are the tightest among the providers. */
export const MEDIA_LIMITS = {
  image: { bytes: 3.75 * MB, count: 20, pixels: 8000 },
  document: { bytes: 4.5 * MB, count: 5 },
} as const;

/** All files of one request. As base64 this stays under the 20 MB that providers allow. */
export const REQUEST_FILE_BYTES = 13 * MB;

/** An image or a document, for a message or anywhere inside a tool's result. */
export interface Attachment {
  type: "attachment";
  data: Uint8Array;
  mediaType: MediaType;
  name?: string;
}

/** An attachment as the journal holds it: in storage under `blob`, or else inline as `base64`. */
export type StoredAttachment = { mediaType: MediaType; name: string; bytes: number } & (
  | { blob: string }
  | { base64: string }
);

export function attachment(file: Omit<Attachment, "type">): Attachment {
  return { ...file, type: "attachment" };
}

export function isAttachment(value: unknown): value is Attachment {
  const candidate = value as Partial<Attachment> | null | undefined;
  return candidate?.type === "attachment" && candidate.data instanceof Uint8Array;
}

export function isStoredAttachment(value: unknown): value is StoredAttachment {
  const { mediaType, name, bytes, blob, base64 } = (value ?? {}) as Record<string, unknown>;
  const isDescribed = Object.hasOwn(MEDIA_FORMATS, String(mediaType)) && typeof name === "string";
  return isDescribed && typeof bytes === "number" && typeof (base64 === undefined ? blob : base64) === "string";
}

export function mediaKind(mediaType: MediaType): "image" | "document" {
  return mediaType.startsWith("image/") ? "image" : "document";
}

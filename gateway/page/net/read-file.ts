// Turns a file that a user has picked into one that a model can be given.
import { formatBytes } from "../../../core/base/text.ts";
import { MEDIA_LIMITS, type MediaType, mediaKind } from "../../../core/define/attachment.ts";
import { imageTypeOf, typeOfName } from "../../file-names.ts";

export interface ReadFile {
  name: string;
  mediaType: MediaType;
  data: ArrayBuffer;
}

/** The longer sides that are tried for a photo which is too large. */
const SIDES = [2576, 2048, 1568, 1200, 900, 640];
const JPEG_QUALITY = 0.82;
const NAME_LENGTH = 120;
const KINDS = "Attach an image, a PDF, a Word or Excel file, or text.";

/** An image is made smaller until it has at most `imageBytes`. It throws an error that is meant for the user. */
export async function readFile(file: File, imageBytes: number): Promise<ReadFile> {
  const name = file.name.slice(-NAME_LENGTH).toWellFormed() || "file";
  const start = new Uint8Array(await bytesOf(file.slice(0, 4096)));
  if (file.size === 0) throw new Error("It is empty.");
  // A name or a declared type may be wrong, and a provider refuses an image that is not what it claims to be.
  const [proven, named] = [imageTypeOf(start), typeOfName(file.name)];
  const isDrawn = file.type.startsWith("image/") && file.type !== "image/svg+xml";
  if (proven || isDrawn || (named && mediaKind(named) === "image")) return readImage(file, name, proven, imageBytes);
  const mediaType = named ?? (isText(start) ? "text/plain" : undefined);
  if (!mediaType) throw new Error(`The agent cannot read this kind of file. ${KINDS}`);
  const { bytes } = MEDIA_LIMITS.document;
  if (file.size > bytes) throw new Error(`It has ${formatBytes(file.size)}, and the limit is ${formatBytes(bytes)}.`);
  return { name, mediaType, data: await bytesOf(file) };
}

async function readImage(file: File, name: string, mediaType: MediaType | undefined, most: number): Promise<ReadFile> {
  const image = await createImageBitmap(file).catch(() => {
    throw new Error("It is not an image that this browser can read. Save it as a JPEG or a PNG.");
  });
  try {
    const side = Math.max(image.width, image.height);
    if (mediaType && file.size <= most && side <= MEDIA_LIMITS.image.pixels)
      return { name, mediaType, data: await bytesOf(file) };
    let smaller: Blob = file;
    for (const wanted of SIDES) {
      smaller = await jpegOf(image, Math.min(1, wanted / side));
      if (smaller.size <= most) break;
    }
    return { name: name.replace(/(\.\w+)?$/, ".jpg"), mediaType: "image/jpeg", data: await bytesOf(smaller) };
  } finally {
    image.close();
  }
}

function jpegOf(image: ImageBitmap, scale: number): Promise<Blob> {
  const [width, height] = [Math.ceil(image.width * scale), Math.ceil(image.height * scale)];
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d") as OffscreenCanvasRenderingContext2D;
  // In a JPEG, what was transparent would be black.
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" }).fillRect(0, 0, width, height);
  context.drawImage(image, 0, 0, width, height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: JPEG_QUALITY });
}

function bytesOf(blob: Blob): Promise<ArrayBuffer> {
  return blob.arrayBuffer().catch(() => {
    throw new Error("It cannot be read. If it is a folder, attach its files.");
  });
}

function isText(start: Uint8Array): boolean {
  try {
    return !new TextDecoder("utf-8", { fatal: true }).decode(start, { stream: true }).includes("\0");
  } catch {
    return false;
  }
}

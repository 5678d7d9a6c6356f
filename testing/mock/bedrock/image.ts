interface Image {
  format: string;
  width: number;
  height: number;
}

/** Reads only the header. A side is 0 where the header stops before giving it. */
export function readImage(bytes: Buffer): Image | undefined {
  const head = Buffer.concat([bytes], 32);
  const magic = head.toString("latin1");
  if (magic.startsWith("\x89PNG")) {
    const sized = magic.startsWith("IHDR", 12);
    return { format: "png", width: sized ? head.readUInt32BE(16) : 0, height: sized ? head.readUInt32BE(20) : 0 };
  }
  if (magic.startsWith("GIF8")) return { format: "gif", width: head.readUInt16LE(6), height: head.readUInt16LE(8) };
  if (magic.startsWith("\xff\xd8")) return { format: "jpeg", ...jpegSize(bytes) };
  if (magic.startsWith("WEBP", 8)) return { format: "webp", ...webpSize(head) };
  return undefined;
}

function jpegSize(bytes: Buffer): Omit<Image, "format"> {
  for (let at = 2; at + 9 <= bytes.length && bytes[at] === 0xff; at += 2 + bytes.readUInt16BE(at + 2)) {
    const startsFrame = [0xc0, 0xc1, 0xc2].includes(bytes.readUInt8(at + 1));
    if (startsFrame) return { width: bytes.readUInt16BE(at + 7), height: bytes.readUInt16BE(at + 5) };
  }
  return { width: 0, height: 0 };
}

function webpSize(head: Buffer): Omit<Image, "format"> {
  switch (head.toString("latin1", 12, 16)) {
    case "VP8X":
      return { width: head.readUIntLE(24, 3) + 1, height: head.readUIntLE(27, 3) + 1 };
    case "VP8L":
      return { width: (head.readUInt32LE(21) & 0x3fff) + 1, height: ((head.readUInt32LE(21) >> 14) & 0x3fff) + 1 };
    case "VP8 ":
      return { width: head.readUInt16LE(26) & 0x3fff, height: head.readUInt16LE(28) & 0x3fff };
    default:
      return { width: 0, height: 0 };
  }
}

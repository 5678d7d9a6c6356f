import { generateKeyPairSync, type KeyObject } from "node:crypto";
import { SignJWT } from "jose";

/** Stands in for an identity provider. The content server gets only the public key. */
export class SignIn {
  readonly publicKey: string;
  readonly #privateKey: KeyObject;

  constructor() {
    const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    this.publicKey = publicKey.export({ type: "spki", format: "pem" }).toString();
    this.#privateKey = privateKey;
  }

  tokenFor(userId: string, lifetime = "15m"): Promise<string> {
    return new SignJWT({})
      .setProtectedHeader({ alg: "ES256" })
      .setIssuer("assistant")
      .setAudience("content")
      .setSubject(userId)
      .setExpirationTime(lifetime)
      .sign(this.#privateKey);
  }
}

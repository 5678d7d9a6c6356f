import { createPublicKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { jwtVerify, SignJWT } from "jose";
import type { Identity } from "outlast/gateway";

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

  /** Whose token it is, unless it is forged or has expired. */
  async verify(token: string): Promise<Identity | undefined> {
    const checks = { issuer: "assistant", audience: "content" };
    const verified = await jwtVerify(token, createPublicKey(this.publicKey), checks).catch(() => undefined);
    const { sub: id, exp = 0 } = verified?.payload ?? {};
    return id === undefined ? undefined : { id, token, expiresAt: new Date(exp * 1000) };
  }
}

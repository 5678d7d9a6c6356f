import { z } from "zod";
import { isLoopbackHost } from "../define/gateway.ts";
import { KEY_ALGORITHMS } from "../define/oauth.ts";
import { optionsObject } from "./options.ts";

export const SAFE_URL_RULE = "an https:// URL, or an http:// one on localhost";

/** Whether tokens and codes can travel to this address without being read on the way. */
export function isSafeUrl(url: unknown): url is string {
  if (typeof url !== "string" || !URL.canParse(url)) return false;
  const { protocol, hostname, username, password } = new URL(url);
  return !username && !password && (protocol === "https:" || (protocol === "http:" && isLoopbackHost(hostname)));
}

const url = z.custom<string>((given) => isSafeUrl(given) && !given.includes("#"), `expected ${SAFE_URL_RULE}`);
const word = z.string().min(1).max(2000);

// No message here shows a value, since any of them may hold a secret.
export const oauthOption = optionsObject({
  grant: z.enum(["authorization_code", "client_credentials"]).optional(),
  redirectUrl: url.optional(),
  clientMetadataUrl: url
    .refine((given) => /^https:\/\/[^/]+\/./.test(given), "expected https:// and a path")
    .optional(),
  clientName: word.optional(),
  clientId: word.optional(),
  clientSecret: word.optional(),
  privateKey: optionsObject({
    pem: z.string().includes("-----BEGIN PRIVATE KEY-----", { error: "expected a key in PKCS #8, as PEM" }),
    algorithm: z.enum(KEY_ALGORITHMS),
  }).optional(),
  issuer: url.optional(),
  scopes: z.array(z.string().regex(/^[!#-[\]-~]+$/, "expected one scope, with no spaces")).optional(),
}).superRefine((oauth, context) => {
  const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
  const hasSecret = oauth.clientSecret !== undefined || oauth.privateKey !== undefined;
  if (hasSecret && !oauth.clientId) refuse("clientId", "a secret or a key needs the id of its client");
  if (oauth.clientSecret && oauth.privateKey) refuse("privateKey", "give either this or clientSecret");
  for (const key of ["clientMetadataUrl", "clientName"] as const) {
    if (oauth.clientId && oauth[key]) refuse(key, "this is for a client with no clientId. Remove one.");
  }
  if (oauth.grant !== "client_credentials") {
    if (!oauth.redirectUrl) refuse("redirectUrl", "expected your gateway's public address, and then /oauth/callback");
    return;
  }
  if (!hasSecret) refuse("clientSecret", "client_credentials needs clientId, and clientSecret or privateKey");
  if (oauth.redirectUrl) refuse("redirectUrl", "no user signs in with client_credentials. Remove one.");
});

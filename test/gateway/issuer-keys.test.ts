import { afterEach, describe, expect, vi } from "vitest";
import { accessCheck } from "../../cli/codec/access.ts";
import { UnavailableError } from "../../core/base/errors.ts";
import { jwtVerifier } from "../../gateway/auth/jwt.ts";
import { test } from "../support/harness.ts";
import { startIssuer } from "./issuer.ts";

type Issuer = Awaited<ReturnType<typeof startIssuer>>;
const pass = (seconds: number) => vi.setSystemTime(Date.now() + seconds * 1000);

afterEach(() => vi.useRealTimers());

describe.each([
  ["the gateway", (idp: Issuer) => jwtVerifier([idp.auth])],
  ["the codec server", ({ issuer }: Issuer) => accessCheck({ host: "127.0.0.1", issuer, audience: "agents" })],
])("%s", (_, open) => {
  function loginTo(idp: Issuer) {
    const check = open(idp);
    return async (token = idp.token("ann")) => {
      const request = new Request("http://localhost", { headers: { authorization: `Bearer ${await token}` } });
      return check(request).then(
        () => "ok",
        (error) => (error instanceof UnavailableError ? "unavailable" : error.problem.code),
      );
    };
  }

  test("keeps its keys for a day while the issuer is down, and asks it seldom", async ({ defer }) => {
    const idp = await startIssuer(defer);
    const login = loginTo(idp);
    const old = idp.token("ann", { exp: Date.now() });
    expect(await login(old)).toBe("ok");
    idp.state.down = true;
    await idp.rotate();
    pass(601);
    expect(new Set(await Promise.all(Array.from({ length: 20 }, () => login(old))))).toEqual(new Set(["ok"]));
    expect([await login(old), await login(), idp.state.fetches]).toEqual(["ok", "unavailable", 2]);

    pass(23 * 3600);
    expect([await login(old), await login()]).toEqual(["ok", "unavailable"]);
    pass(3600);
    expect(await login(old)).toBe("unavailable");
    idp.state.down = false;
    pass(30);
    expect([await login(), await login(old)]).toEqual(["ok", "unauthenticated"]);
  });

  test("waits as long as a throttling issuer asks, and drops a withdrawn key after ten minutes", async ({ defer }) => {
    const idp = await startIssuer(defer);
    const login = loginTo(idp);
    idp.state.retryAfter = "120";
    expect(await login()).toBe("unavailable");
    idp.state.retryAfter = "";
    pass(119);
    expect([await login(), idp.state.fetches]).toEqual(["unavailable", 1]);
    pass(1);
    const old = idp.token("ann", { exp: Date.now() });
    expect(await login(old)).toBe("ok");
    await idp.rotate();
    pass(600);
    expect([await login(old), idp.state.fetches]).toEqual(["unauthenticated", 3]);
  });
});

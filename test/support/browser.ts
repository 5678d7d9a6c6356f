import { type Browser, chromium } from "playwright-core";
import { findProgram } from "../../testing/programs.ts";

/** A headless Chromium that resolves no name but localhost. Guard the tests with `programOrSkip("chromium")`. */
export async function launchBrowser(): Promise<Browser> {
  return chromium.launch({
    executablePath: await findProgram("chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      // Each window would load two pages for its address bar, at a second of CPU. This list replaces Playwright's.
      "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,HttpsUpgrades,LensOverlay,MediaRouter,PaintHolding,OptimizationHints,NetworkTimeServiceQuerying,Translate,AimEnabled",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    ],
  });
}

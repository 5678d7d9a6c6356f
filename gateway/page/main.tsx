import { render } from "preact";
import { ignoreDoublePresses } from "./double-press.ts";
import { type Access, openSession } from "./net/session.ts";
import { savedToken, takeToken } from "./net/storage.ts";
import { App } from "./view/app.tsx";
import { CurrentSession } from "./view/context.ts";
import { SignIn, Starting } from "./view/sign-in.tsx";

const root = document.getElementById("app") as HTMLElement;
let lifetime = new AbortController();

function signIn(token: string | undefined): void {
  lifetime.abort();
  lifetime = new AbortController();
  show({ state: "starting" });
  void openSession(token, lifetime.signal, show);
}

function show(access: Access): void {
  if (access.state === "starting") return void render(<Starting problem={access.problem} />, root);
  if (access.state === "signed_out") {
    lifetime.abort();
    return void render(<SignIn {...access} onToken={signIn} />, root);
  }
  const signOut = (): void => {
    access.session.storage.clear();
    access.session.fileStore.clear();
    history.replaceState(null, "", location.pathname + location.search);
    signIn(undefined);
  };
  render(
    <CurrentSession.Provider value={access.session}>
      <App session={access.session} onSignOut={signOut} />
    </CurrentSession.Provider>,
    root,
  );
}

ignoreDoublePresses();
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token !== undefined) signIn(token);
});
signIn(takeToken() ?? savedToken());

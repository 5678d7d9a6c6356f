import { render } from "preact";
import { type Access, openSession } from "./net/session.ts";
import { savedToken, takeToken } from "./net/token.ts";
import { App } from "./view/app.tsx";
import { Reader } from "./view/request-form.tsx";
import { SignIn, Starting } from "./view/sign-in.tsx";

const root = document.getElementById("app") as HTMLElement;
let life = new AbortController();

function signIn(token: string | undefined): void {
  life.abort();
  life = new AbortController();
  show({ state: "starting" });
  void openSession(token, life.signal, show);
}

function show(access: Access): void {
  if (access.state === "starting") return void render(<Starting problem={access.problem} />, root);
  if (access.state === "signed_out") {
    life.abort();
    return void render(<SignIn {...access} onToken={signIn} />, root);
  }
  const signOut = (): void => {
    access.session.saved.clear();
    history.replaceState(null, "", location.pathname + location.search);
    signIn(undefined);
  };
  render(
    <Reader.Provider value={access.session.me.id}>
      <App session={access.session} onSignOut={signOut} />
    </Reader.Provider>,
    root,
  );
}

addEventListener("hashchange", () => {
  const token = takeToken();
  if (token !== undefined) signIn(token);
});
signIn(takeToken() ?? savedToken());

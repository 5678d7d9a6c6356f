/** The channel on which the callback's page asks the chat page, in another tab, to finish a sign-in. */
export const SIGN_IN_CHANNEL = "outlast sign-in";

/** What a user is told at the end of a sign-in. */
export function outcomeText({ server, granted }: { server: string; granted: boolean }): string {
  return `${granted ? "You have signed in" : "You have not signed in"} to ${server}. You can close this tab.`;
}

// A script may make thousands of `idempotent` calls, too many to list in each later call's task. So the workflow keeps
// them in this short form, and looks each later call up itself.

/** By the epoch that their keys were made in, the short marks of a step's calls, each with a space before it. */
export type Crowd = Record<string, string>;

/** Of 40 bits, so that a call is not taken for another among thousands. */
const MARK_LENGTH = 10;
/** As many calls as the scripts of a turn may make by default. */
const MOST_CHARACTERS = 10_000 * (MARK_LENGTH + 1);
/** Stands for a list that has grown too long. Any call may have been in it. */
const ANY = "*";

/** The epoch of the call's key, if the crowd has that call. */
export function epochInCrowd(crowd: Crowd, mark: string): string | undefined {
  const lists = Object.entries(crowd);
  return (lists.find(([, list]) => list.includes(shortOf(mark))) ?? lists.find(([, list]) => list === ANY))?.[0];
}

export function withCall(crowd: Crowd, epoch: string, mark: string): Crowd {
  return crowd[epoch]?.includes(shortOf(mark)) ? crowd : joinCrowds(crowd, { [epoch]: shortOf(mark) });
}

export function joinCrowds(crowd: Crowd, other: Crowd): Crowd {
  const joined = { ...crowd };
  for (const [epoch, list] of Object.entries(other)) {
    const characters = Object.values(joined).reduce((sum, { length }) => sum + length, list.length);
    const isFull = characters > MOST_CHARACTERS || [list, joined[epoch]].includes(ANY);
    joined[epoch] = isFull ? ANY : (joined[epoch] ?? "") + list;
  }
  return joined;
}

function shortOf(mark: string): string {
  return ` ${mark.slice(0, MARK_LENGTH)}`;
}

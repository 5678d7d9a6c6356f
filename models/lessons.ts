import { type Generation, ModelError } from "../core/model.ts";

/** A refusal's wording, and what it shows of the model. */
export type Lesson<Profile> = [RegExp, Partial<Profile>];

/**
 * No table knows every model, and a feature that one refuses would otherwise fail each later request as well.
 * So a refusal that names the feature corrects the profile, and the request is built again. A refusal comes before
 * any output, each correction is made once, and what the user has set stands.
 */
export function learning<Profile extends object>(
  initial: Profile,
  setByUser: Partial<Profile>,
  lessons: Lesson<Profile>[],
): (attempt: (profile: Profile) => Promise<Generation>) => Promise<Generation> {
  let latest = initial;
  return async (attempt) => {
    const warnings: string[] = [];
    for (;;) {
      const used = latest;
      try {
        const generation = await attempt(used);
        if (warnings.length === 0) return generation;
        return { ...generation, warnings: [...warnings, ...(generation.warnings ?? [])] };
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        const isNew = (change: Partial<Profile>): boolean =>
          (Object.keys(change) as (keyof Profile)[]).some(
            (key) => setByUser[key] === undefined && used[key] !== change[key],
          );
        const change = lessons.find(([wording, taught]) => wording.test(error.message) && isNew(taught))?.[1];
        if (!change) throw error;
        latest = { ...latest, ...change };
        warnings.push(`A refused request was sent again with profile: ${JSON.stringify(change)}.`);
      }
    }
  };
}

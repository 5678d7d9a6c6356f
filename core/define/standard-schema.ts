/** A schema of any library that implements Standard Schema (standardschema.dev), such as valibot or ArkType. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => StandardResult<Output> | Promise<StandardResult<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

export type StandardResult<Output> =
  { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly StandardIssue[] };

export interface StandardIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

/** A schema may be a function, as ArkType's are. What `z.toJSONSchema` returns has the mark too, but is plain JSON. */
export function isStandardSchema(schema: unknown): schema is StandardSchema {
  const { validate, vendor } = Object(Object(schema)["~standard"]);
  return typeof validate === "function" && (vendor !== "zod" || "_def" in Object(schema) || "_zod" in Object(schema));
}

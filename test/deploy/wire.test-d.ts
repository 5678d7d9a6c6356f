import { expectTypeOf, test } from "vitest";
import type { Queries } from "../../core/wire/conversation.ts";
import type { Wire } from "../../scripts/wire/types.ts";

test("the schema's queries are the workflow's", () => {
  type Public = "turn" | "status" | "journal";
  expectTypeOf<{ [Name in Public]: Wire[`query.${Name}`] }>().toExtend<{
    [Name in Public]: Parameters<Queries[Name]>[0];
  }>();
  expectTypeOf<{ [Name in Public]: Wire[`answer.${Name}`] }>().toEqualTypeOf<{
    [Name in Public]: ReturnType<Queries[Name]>;
  }>();
});

import { defineTool } from "outlast";
import { z } from "zod";

const GUIDE = [
  {
    title: "Cancellation and refunds",
    text: "If you cancel an outdoor reservation because of rain, the refund is 80% of its price. Other cancellations refund 50%.",
  },
  {
    title: "Rainy days in Tokyo",
    text: "The National Museum in Ueno and the covered arcades of Asakusa keep you dry. The front desk lends umbrellas.",
  },
  {
    title: "Getting to the airport",
    text: "The bus to Haneda leaves the hotel every half hour. Allow ninety minutes by train for Narita.",
  },
  { title: "Breakfast", text: "Breakfast is served on the second floor from 6:30 to 10:00, and costs 2,800 yen." },
  {
    title: "Checking out",
    text: "Check out by 11:00. The front desk keeps luggage for the rest of the day, free of charge.",
  },
];

export const search_guide = defineTool({
  description: "Search the hotel's guest guide by keywords: policies, refunds, meals, transport and things to do.",
  input: z.object({ query: z.string().min(1) }),
  effect: "read",
  run({ query }) {
    const wanted = wordsOf(query);
    const scored = GUIDE.map((page) => {
      const words = wordsOf(`${page.title} ${page.text}`);
      return { page, score: wanted.filter((word) => words.some((each) => each.startsWith(word))).length };
    });
    const hits = scored.filter(({ score }) => score > 0).sort((a, b) => b.score - a.score);
    return hits.slice(0, 2).map(({ page }) => page);
  },
});

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu) ?? [];
}

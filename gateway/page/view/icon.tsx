import type { ComponentChildren } from "preact";

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18";

const PATHS = {
  alert: `${RING}M12 7.5v5.5M12 16.5v.01`,
  ban: `${RING}M5.7 5.7l12.6 12.6`,
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9 6l6 6-6 6",
  clip: "M20 11.5l-8 8a5 5 0 0 1-7-7l8.3-8.3a3.4 3.4 0 0 1 4.8 4.8L9.8 17.2a1.7 1.7 0 0 1-2.4-2.4L15 7.3",
  clock: `${RING}M12 7.5V12l3 2`,
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cross: "M6 6l12 12M18 6L6 18",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  fork: "M12 21v-8L5 5M12 13l7-8M5 10V5h5M19 10V5h-5",
  logo: "M19 12a7 7 0 1 1-7-7M17.5 6.5v.01",
  menu: "M4 7h16M4 12h16M4 17h16",
  out: "M8 16L17 7M9 7h8v8",
  pause: `${RING}M10 9v6M14 9v6`,
  pencil: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  plus: "M12 5v14M5 12h14",
  redo: "M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 3.5v5h-5",
  spinner: "M21 12a9 9 0 1 1-9-9",
  stop: "M7 7h10v10H7z",
  undo: "M9 4L4 9l5 5M4 9h10.5a5.5 5.5 0 0 1 0 11H10",
  up: "M12 19V5M6 11l6-6 6 6",
} as const;

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ComponentChildren {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo(): ComponentChildren {
  return (
    <span class="logo">
      <Icon name="logo" />
    </span>
  );
}

// One variable: its value, who changed it, and each change.

import { h } from "../dom.js";
import { eventLines, trace } from "../event.js";
import { load } from "../loading.js";
import { card, count, table, time, whenLoaded } from "../parts.js";
import { plot } from "../plot.js";
import { link } from "../route.js";
import { value } from "../value.js";

const CHANGES_IN_A_PAGE = 100;

export function variableView(run, { id, scope, name, before }) {
  const place = { id, scope, name };
  const now = load("value", place, { seen: run.revision });
  const changes = (now.data || now.error) && pageOfChanges(place, before, !before && now.data?.revision);
  const linkTo = (revision) => link("run", { id, at: revision });
  const shownValue = whenLoaded(now, (data) => value(data, link("variable", place)));
  return [
    h(
      "div",
      { class: "subject" },
      h("h2", {}, scope && h("span", { class: "blue" }, `${scope} `), h("bdi", {}, name)),
      shownValue,
    ),
    whenLoaded(changes ?? {}, ({ events, older, isSearching }) => {
      const pages = h(
        "div",
        { class: "actions" },
        before && h("a", { href: link("variable", place) }, "Newest"),
        older && !isSearching && h("a", { href: link("variable", { ...place, before: older }) }, "Older"),
        isSearching && h("span", { class: "dim searching" }, `Searching before @${older}…`),
      );
      if (!events.length) {
        return card("Changes", pages, !older && h("p", { class: "empty" }, "History has no change to it."));
      }
      const chart = plot(events, linkTo);
      const within = (older || before) && h("span", { class: "dim" }, `in the ${count(events.length, "change")} below`);
      return [
        h(
          "div",
          { class: chart ? "columns" : null },
          chart && card("Value", null, chart),
          card("Who changed it", within, writers(events, linkTo)),
        ),
        card("Changes", pages, changeTable(events, linkTo)),
      ];
    }),
  ];
}

/**
 * The changes that have been found so far. A long search of history comes in parts, and is made again only when the
 * variable's revision, which was `seen`, is a new one.
 */
function pageOfChanges(place, before, seen) {
  const first = load("changes", place, { before, seen, most: CHANGES_IN_A_PAGE });
  if (!first.data) return first;
  let { events, older } = first.data;
  while (older && events.length < CHANGES_IN_A_PAGE) {
    const { data, error } = load("changes", { ...place, before: older, most: CHANGES_IN_A_PAGE - events.length });
    if (!data) return { data: { events, older, isSearching: !error } };
    [events, older] = [[...events, ...data.events], data.older];
  }
  return { data: { events, older } };
}

function writers(events, linkTo) {
  const distinct = (values) => [...new Set(values)].filter(Boolean).sort();
  const rows = [...Map.groupBy(events, (event) => event.node)].map(([node, own]) => {
    const operations = own.flatMap((event) => event.operations);
    const workers = distinct(own.map((event) => event.caller));
    const counts = distinct(operations).map((kind) => `${operations.filter((it) => it === kind).length} × ${kind}`);
    return [
      h("a", { href: linkTo(own[0].revision), title: "Its last change" }, node || "no node"),
      counts.join(", "),
      workers.length > 3 ? count(workers.length, "worker") : workers.join(", "),
    ];
  });
  return table(["Node", "Did", "On"], rows);
}

function changeTable(events, linkTo) {
  const row = (event) => [
    h("a", { class: "revision", href: linkTo(event.revision) }, `@${event.revision}`),
    event.operations.map((it) => h("span", { class: it === "set" ? "label sets" : "label" }, it)),
    eventLines(event),
    [event.node, event.scope && h("span", { class: "dim" }, ` @${event.scope}`)],
    [event.caller, event.authenticated_as && h("span", { class: "dim" }, ` as ${event.authenticated_as}`)],
    event.idempotency_key,
    time(event.time),
    trace(event),
  ];
  return table(["Revision", "Operation", "Change", "Node", "Worker", "Key", "Time", "Trace"], events.map(row));
}

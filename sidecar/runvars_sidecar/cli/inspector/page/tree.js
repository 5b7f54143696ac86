// Scopes as a tree, with their variables. A large scope or value is loaded when it is opened.

import { h } from "./dom.js";
import { foldButton, isOpen, lengthOf, moreButton } from "./folds.js";
import { load } from "./loading.js";
import { count, whenLoaded } from "./parts.js";
import { link } from "./route.js";
import { value } from "./value.js";

const VARIABLES_AT_FIRST = 100;
const SCOPES_AT_FIRST = 25;
const MOST_LARGE_SCOPES_OPEN = 3;

/**
 * A scope and those below it. `moment` has the run's `id`, the parameters `when` that pick the revision, and that
 * `revision` with the parts that it `changed`.
 */
export function scopeTree(moment, scope) {
  const lengths = { variables: VARIABLES_AT_FIRST, scopes: SCOPES_AT_FIRST };
  for (const list in lengths) lengths[list] = lengthOf(keyOf(moment, scope, list), lengths[list]);
  const loaded = load("scope", { id: moment.id, scope }, { ...moment.when, ...lengths });
  return whenLoaded(loaded, (branch) =>
    branch.variables.length || branch.scopes.length
      ? contents(moment, branch)
      : h("p", { class: "empty" }, "No variables."),
  );
}

function keyOf(moment, ...parts) {
  return JSON.stringify([moment.id, ...parts]);
}

function contents(moment, branch) {
  const more = (list) => moreButton(keyOf(moment, branch.scope, list), branch[list].length, `Show more ${list}`);
  const opensLarge = branch.scopes.filter((it) => !it.loaded).length <= MOST_LARGE_SCOPES_OPEN;
  return h(
    "div",
    { class: "branch" },
    branch.variables.map((variable) => variableRow(moment, branch.scope, variable)),
    branch.more_variables && more("variables"),
    branch.in_text_order && h("p", { class: "dim" }, "Too large to sort by number, so 10 comes before 2."),
    branch.scopes.map((child) => scopeRow(moment, child, child.loaded || opensLarge)),
    branch.more_scopes && more("scopes"),
  );
}

function scopeRow(moment, branch, openByDefault) {
  const key = keyOf(moment, branch.scope);
  const open = isOpen(key, openByDefault);
  return h(
    "div",
    { class: "scope" },
    foldButton(key, open, h("bdi", {}, branch.name), "/"),
    open && (branch.loaded ? contents(moment, branch) : scopeTree(moment, branch.scope)),
  );
}

function variableRow(moment, scope, variable) {
  const { name, revision } = variable;
  const key = keyOf(moment, scope, "value", name);
  const marks = moment.changed.filter((it) => it.scope === scope && it.name === name).map((it) => it.path);
  const place = { id: moment.id, scope, name };
  return h(
    "div",
    { class: revision === moment.revision ? "variable changed" : "variable" },
    h("a", { class: "name", href: link("variable", place) }, name),
    variable.json ? value(variable, key, { marks }) : largeValue(moment, place, variable, key, marks),
    h("a", { class: "revision", href: moment.linkTo(revision), title: "Its last change" }, `@${revision}`),
  );
}

function largeValue(moment, place, variable, key, marks) {
  const size = h("span", { class: "preview" }, count(variable.size, "byte"));
  if (!isOpen(key, false)) return h("div", { class: "folding" }, foldButton(key, false, size));
  const loaded = load("value", place, { at: moment.when.at, seen: variable.revision });
  return whenLoaded(loaded, (whole) => value(whole, key, { marks }));
}

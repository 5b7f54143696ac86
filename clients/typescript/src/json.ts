/** Native values to JSON text and back, with no number changed in either direction. */

import { compareNumber, isInteger, parse } from "lossless-json";

import { RunvarsError } from "./errors.js";

/** JSON text that is stored as it is. It may also stand anywhere inside a native value. */
export class RawJson {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

/** A `number` where that is exact, a `bigint` for a larger integer, and else the digits in a `RawJson`. */
export type JsonNumber = number | bigint | RawJson;

/** A value as it is read. */
export type Json = null | boolean | string | JsonNumber | Json[] | { [key: string]: Json };

/** Far beyond what a sidecar accepts, and well within the stack. */
const MAX_DEPTH = 1000;
/** A double holds any number of up to 15 digits whose exponent has up to two. */
const MAY_ROUND = /[\d.]{16}|\d[eE][+-]?\d{3}/;

export function decode(text: string): Json {
  if (!MAY_ROUND.test(text)) return JSON.parse(text) as Json;
  return parse(text, null, { parseNumber: decodeNumber, onDuplicateKey: ({ newValue }) => newValue }) as Json;
}

/** The API leaves a JSON field empty when there is no value. */
export function decodeIfAny(text: string): Json | undefined {
  return text ? decode(text) : undefined;
}

function decodeNumber(text: string): JsonNumber {
  const number = Number(text);
  if (isInteger(text)) return Number.isSafeInteger(number) ? number : BigInt(text);
  return Number.isFinite(number) && compareNumber(text, String(number)) === 0 ? number : new RawJson(text);
}

/** Throws INVALID_VALUE for all that `JSON.stringify` would drop or turn into something else. */
export function encode(value: unknown): string {
  return encodeWithin(value, []);
}

export function encodeIfAny(value: unknown): string {
  return value === undefined ? "" : encode(value);
}

function encodeWithin(value: unknown, parents: object[]): string {
  switch (typeof value) {
    case "string":
      return JSON.stringify(value);
    case "number":
      return encodeNumber(value);
    case "bigint":
    case "boolean":
      return String(value);
    case "object":
      if (value === null) return "null";
      return value instanceof RawJson ? checked(value.text) : encodeContainer(value, parents);
    default:
      throw notJson(value === undefined ? "undefined" : `a ${typeof value}`);
  }
}

function encodeNumber(value: number): string {
  if (!Number.isFinite(value)) throw notJson(String(value));
  if (Object.is(value, -0)) return "-0";
  // String(2 ** 60) pads with zeros, which would read back as another, exact integer.
  return Math.abs(value) > Number.MAX_SAFE_INTEGER ? value.toExponential() : String(value);
}

function encodeContainer(value: object, parents: object[]): string {
  if (parents.includes(value)) throw notJson("a value that contains itself");
  if (parents.push(value) > MAX_DEPTH) {
    throw new RunvarsError("LIMIT_EXCEEDED", `The value is nested more than ${MAX_DEPTH} deep.`);
  }
  let text: string;
  if (Array.isArray(value)) {
    text = `[${Array.from(value, (item) => encodeWithin(item, parents)).join()}]`;
  } else if (isPlain(value)) {
    const members = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}:${encodeWithin(item, parents)}`);
    text = `{${members.join()}}`;
  } else {
    throw notJson(`an instance of ${value.constructor.name}`);
  }
  parents.pop();
  return text;
}

/** Object.prototype itself differs between realms, as under Jest. */
function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Unchecked, text such as `1,"admin":true` would change the shape of the value around it. */
function checked(text: string): string {
  try {
    JSON.parse(text);
  } catch {
    throw new RunvarsError("INVALID_VALUE", "The text of a RawJson is not one well-formed JSON value.");
  }
  return text;
}

function notJson(what: string): RunvarsError {
  return new RunvarsError("INVALID_VALUE", `JSON can't hold ${what}. Convert it or leave it out.`);
}

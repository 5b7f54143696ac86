/** Native values to JSON text and back. No integer is changed in either direction. */

import { isInteger, parse } from "lossless-json";

import { RunvarsError } from "./errors.js";

/** JSON text that is stored as it is. It may also stand anywhere inside a native value. */
export class RawJson {
  constructor(readonly text: string) {}

  toString(): string {
    return this.text;
  }
}

/** A `bigint` for an integer that a `number` can't be trusted to hold, and otherwise a `number`. */
export type JsonNumber = number | bigint;

/** As `JsonNumber`, but what is written with a fraction or an exponent keeps its digits in a `RawJson`. */
export type ExactNumber = JsonNumber | RawJson;

/** A value as it is read. */
export type Json = null | boolean | string | JsonNumber | Json[] | { [key: string]: Json };

/** A value as it is read with `decimals`. */
export type ExactJson = null | boolean | string | ExactNumber | ExactJson[] | { [key: string]: ExactJson };

export interface DecimalsOptions {
  /** Give each fraction as a `RawJson` with its exact digits, and not as the nearest `number`. */
  decimals?: boolean;
}

/** Far beyond what a sidecar accepts, and well within the stack. */
const MAX_DEPTH = 1000;
/** An integer of up to 15 digits is safe in a double. */
const LONG_INTEGER = /(?<![\d.])\d{16,}(?![\d.eE])/;

export function decode(text: string): Json {
  return (LONG_INTEGER.test(text) ? parseWith(text, Number) : JSON.parse(text)) as Json;
}

/** Parses JSON text, such as a `valueJson`, with each fraction as a `RawJson` that has its exact digits. */
export function decodeExact(text: string): ExactJson {
  return parseWith(text, (digits) => new RawJson(digits)) as ExactJson;
}

/** The API leaves a JSON field empty when there is no value. */
export function decodeIfAny(text: string): Json | undefined {
  return text ? decode(text) : undefined;
}

function parseWith(text: string, fraction: (digits: string) => unknown): unknown {
  const parseNumber = (digits: string) => {
    if (!isInteger(digits)) return fraction(digits);
    return Number.isSafeInteger(Number(digits)) ? Number(digits) : BigInt(digits);
  };
  return parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue });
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

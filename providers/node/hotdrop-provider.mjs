// Turns a provider object into a Lambda handler. Copy this file beside your code:
//
//   export const handler = createHandler({ async create(inputs) { return { id, outs }; } });

import { isDeepStrictEqual } from "node:util";

/** @typedef {Record<string, any>} Properties */

/**
 * The resource's `ProviderConfig`.
 * @typedef {object} Config
 * @property {(key: string) => any} get
 * @property {(key: string) => any} require Throws if the key is missing.
 */

/**
 * @typedef {{ inputs?: Properties, failures?: { property: string, reason: string }[] }} CheckResult
 * @typedef {{ changes?: boolean, replaces?: string[], stables?: string[], deleteBeforeReplace?: boolean }} DiffResult
 * @typedef {{ id: string, outs?: Properties }} CreateResult
 * @typedef {{ id?: string, props?: Properties }} ReadResult Without an `id`, the resource is gone.
 * @typedef {{ outs?: Properties }} UpdateResult
 */

/**
 * @template T
 * @typedef {T | Promise<T>} Eventually
 */

/**
 * @typedef {object} Provider
 * @property {(request: { config: Config }) => Eventually<void>} [configure]
 * @property {(olds: Properties, news: Properties) => Eventually<CheckResult>} [check]
 * @property {(id: string, olds: Properties, news: Properties) => Eventually<DiffResult>} [diff]
 * @property {(inputs: Properties) => Eventually<CreateResult>} create
 * @property {(id: string, props: Properties) => Eventually<ReadResult>} [read]
 * @property {(id: string, olds: Properties, news: Properties) => Eventually<UpdateResult>} [update]
 * @property {(id: string, props: Properties) => Eventually<void>} [delete]
 */

/** The resource exists but does not work. It is recorded, so that it can be deleted. */
export class InitError extends Error {
  /**
   * @param {string} message
   * @param {{ id: string, properties?: Properties, reasons?: string[] }} resource
   */
  constructor(message, { id, properties, reasons }) {
    super(message);
    this.id = id;
    this.properties = properties;
    this.reasons = reasons;
  }
}

/** The fields of the event that each method takes, in order. */
const ARGUMENTS = new Map([
  ["check", ["olds", "news"]],
  ["diff", ["id", "olds", "news"]],
  ["create", ["news"]],
  ["read", ["id", "olds"]],
  ["update", ["id", "olds", "news"]],
  ["delete", ["id", "olds"]],
]);

/**
 * @param {Provider} provider
 * @returns {(event: Properties) => Promise<Properties>}
 */
export function createHandler(provider) {
  /** @type {Properties | undefined} */
  let configured;

  return async (event) => {
    const fields = ARGUMENTS.get(event.method);
    const method = fields && Reflect.get(provider, event.method);
    if (!fields || typeof method !== "function") return { unimplemented: true };
    try {
      const config = event.config ?? {};
      if (!isDeepStrictEqual(config, configured)) {
        // One that fails half-way leaves no configuration in force.
        configured = undefined;
        await provider.configure?.({ config: readerOf(structuredClone(config)) });
        configured = config;
      }
      const answer = await method.apply(provider, fields.map((field) => event[field]));
      return event.method === "delete" ? {} : (answer ?? {});
    } catch (thrown) {
      return { error: describe(thrown) };
    }
  };
}

/**
 * @param {Properties} values
 * @returns {Config}
 */
function readerOf(values) {
  return {
    get: (key) => (Object.hasOwn(values, key) ? values[key] : undefined),
    require(key) {
      if (!Object.hasOwn(values, key)) throw new Error(`ProviderConfig lacks \`${key}\``);
      return values[key];
    },
  };
}

/**
 * Any error with an `id` counts as an `InitError`, as it does for Pulumi.
 * @param {any} thrown
 */
function describe(thrown) {
  const message = String(thrown?.message ?? thrown);
  if (typeof thrown?.id !== "string") return { message };
  return { message, id: thrown.id, properties: thrown.properties, reasons: thrown.reasons };
}

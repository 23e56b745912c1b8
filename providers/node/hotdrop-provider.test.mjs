import assert from "node:assert/strict";
import { test } from "node:test";

import { InitError, createHandler } from "./hotdrop-provider.mjs";

const event = (method, config = {}) => ({ method, config, id: "i", olds: { o: 1 }, news: { n: 2 } });

test("each method gets its arguments in order", async () => {
  const [id, olds, news] = ["i", { o: 1 }, { n: 2 }];
  const expected = {
    check: [olds, news],
    diff: [id, olds, news],
    create: [news],
    read: [id, olds],
    update: [id, olds, news],
    delete: [id, olds],
  };
  for (const [method, wanted] of Object.entries(expected)) {
    let seen;
    const handler = createHandler({ [method]: (...given) => void (seen = given) });
    assert.deepEqual(await handler(event(method)), {});
    assert.deepEqual(seen, wanted);
  }
});

test("a method that is missing, or no part of the protocol, is unimplemented", async () => {
  const handler = createHandler({ configure() {}, helper: () => assert.fail() });
  for (const method of ["diff", "helper", "configure", "toString", undefined]) {
    assert.deepEqual(await handler(event(method)), { unimplemented: true });
  }
});

test("configure runs when the configuration is another, and again after it failed", async () => {
  const seen = [];
  const handler = createHandler({
    configure({ config }) {
      this.zone = config.require("zone");
      seen.push(this.zone);
    },
    create() {
      return { id: this.zone };
    },
  });
  const create = (config) => handler(event("create", config));
  await create({ zone: "a", other: "x" });
  await create({ other: "x", zone: "a" });
  assert.deepEqual(await create({ zone: "b" }), { id: "b" });
  assert.deepEqual(await create({}), { error: { message: "ProviderConfig lacks `zone`" } });
  await create({ zone: "b" });
  assert.deepEqual(seen, ["a", "b", "b"]);
});

test("what is thrown becomes an error, with the resource if there is one", async () => {
  const failing = (thrown) => createHandler({ create: () => Promise.reject(thrown) })(event("create"));
  const resource = { id: "i", properties: { p: 1 }, reasons: ["cold"] };
  assert.deepEqual(await failing("text"), { error: { message: "text" } });
  assert.deepEqual(await failing(new InitError("no", resource)), { error: { message: "no", ...resource } });
});

// A provider whose resources are files. See ../README.md.

import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

import { InitError, createHandler } from "./hotdrop-provider.mjs";

const BUILD = "a";
const INPUTS = ["value", "zone", "name", "fail"];
const AN_HOUR = 3_600_000;

let folder;

const file = (id) => join(folder, `${id}.json`);

function log(method, call = {}) {
  appendFileSync(join(folder, "calls.jsonl"), `${JSON.stringify({ method, build: BUILD, ...call })}\n`);
}

async function write(id, inputs) {
  if (inputs.fail === "throw") throw new Error("told to fail");
  if (inputs.fail === "hang") await setTimeout(AN_HOUR);
  if (inputs.fail === "nonsense") return "nonsense";
  writeFileSync(file(id), JSON.stringify(inputs));
  const outs = { stable: id, echo: inputs.value ?? "" };
  if (inputs.fail === "init") {
    throw new InitError("told to fail", { id, properties: outs, reasons: ["it never became ready"] });
  }
  return { id, outs };
}

export const handler = createHandler({
  configure({ config }) {
    folder = config.require("folder");
    mkdirSync(folder, { recursive: true });
    log("configure");
  },
  check(olds, news) {
    log("check", { olds, news });
    const failures = news.value === "invalid" ? [{ property: "value", reason: "is not allowed" }] : [];
    return { inputs: news, failures };
  },
  diff(id, olds, news) {
    log("diff", { id, olds, news });
    const changed = INPUTS.filter((name) => olds[name] !== news[name]);
    return {
      changes: changed.length > 0,
      replaces: changed.filter((name) => name === "zone" || name === "name"),
      stables: ["stable"],
      deleteBeforeReplace: changed.includes("name"),
    };
  },
  create(news) {
    log("create", { news });
    return write(`thing-${randomUUID()}`, news);
  },
  read(id, olds) {
    log("read", { id, olds });
    return existsSync(file(id)) ? { id, props: JSON.parse(readFileSync(file(id), "utf8")) } : {};
  },
  update(id, olds, news) {
    log("update", { id, olds, news });
    return write(id, news);
  },
  delete(id, olds) {
    log("delete", { id, olds });
    rmSync(file(id), { force: true });
  },
});

// Evaluates each line of standard input: first load__(...), then answer__(...).
const fs = require("fs");
const path = require("path");
const vm = require("vm");
const { createRequire } = require("module");
const { Readable } = require("stream");

const requests = require("readline").createInterface({ input: process.stdin });
const write = process.stdout.write.bind(process.stdout);
let file;

// JSON.stringify would write null for a number that is not finite.
function asJson(value, depth = 0) {
  if (typeof value === "number") return value.toExponential();
  if (typeof value === "function") return `{"()":${value.length}}`;
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return `[${Array.from(value, (item) => asJson(item, depth + 0.5))}]`;
  }
  if (value && typeof value === "object") {
    const shared = Object.getPrototypeOf(value);
    const methods = shared && shared !== Object.prototype ? Object.getOwnPropertyNames(shared) : [];
    const keys = depth > 3 ? [] : [...Object.keys(value), ...methods].filter((key) => /^[a-z_$][\w$]*$/i.test(key));
    return `{${keys.map((key) => `".${key}":${asJson(value[key], depth + 1)}`)}}`;
  }
  return ["string", "boolean"].includes(typeof value) ? JSON.stringify(value) : "null";
}

function failure(error) {
  const line = String(error?.stack).split(`${file}:`)[1]?.match(/^\d+/);
  const where = line ? ` (${path.basename(file)}, line ${line})` : "";
  return `"error":${JSON.stringify(String(error).slice(0, 200) + where)}`;
}

// One function holds the script, so that every input finds it as new.
function compiled(script) {
  const head = "(async function (given__, spoilt__, spoil__, scopes__, call__) { with (spoilt__) {";
  const tail = "var result__; with (given__) result__ = await eval(call__); return [result__, (kept__, code__) => { with (kept__) return eval(code__); }]; } })";
  return vm.runInThisContext(`${head}${fs.readFileSync(script, "utf8")}\n;${tail}`, { filename: file });
}

function load__(script, source) {
  file = source;
  Object.defineProperty(process, "stdin", { value: Readable.from([]) });
  const module = { exports: {} };
  Object.assign(globalThis, { module, exports: module.exports, require: createRequire(file), __dirname: process.cwd() });
  globalThis.require.main = undefined;
  compiled(script);
  return [];
}

async function answer__([script], hidden, names, values, call, asked) {
  let seed = 1;
  Math.random = () => (seed = (seed * 48271 + 1013904223) % 2147483647) / 2147483647;
  const given = Object.fromEntries(names.map((name, k) => [name, values[k]]));
  Object.assign(globalThis, given); // for the expressions, where the script's own names win
  const [spoilt, scopes] = [{}, new Map()];
  const spoil = (error, names) => names.match(/[\w$]+/g)?.forEach((name) => {
    const set = (value) => Object.defineProperty(spoilt, name, { value, writable: true });
    Object.defineProperty(spoilt, name, { configurable: true, get() { throw error; }, set });
  });
  const statements = call.replace(/(^|;)(\s*)(const|let)\b/gm, "$1$2var");
  const [result, evaluate] = await compiled(script)(given, spoilt, spoil, scopes, statements);
  const kept = call ? { result } : {};
  for (const look of scopes.values()) for (const name of hidden) { // the outermost function first
    try { kept[name] ??= look(name); } catch {}
  }
  return asked.map((code) => {
    try {
      return `{"value":${asJson(evaluate(kept, code))}}`;
    } catch (error) {
      return `{${failure(error)}}`;
    }
  });
}

(async () => {
  for await (const line of requests) {
    if (!line) continue;
    const reply = await (async () => `"values":[${await eval(line)}]`)().catch(failure);
    write(`\n{"id":"${line.startsWith("load") ? "ready" : "reply"}",${reply}}\n`);
  }
})();

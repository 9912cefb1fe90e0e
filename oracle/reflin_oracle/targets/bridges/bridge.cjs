// Each line of standard input is a list: "load_target" or "answer", and then its arguments.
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
  const head = "(async function (given__, spoilt__, spoil__, call__) { with (spoilt__) {";
  const tail = "var result__; with (given__) result__ = await eval(call__); return [result__, (result, code__) => eval(code__)]; } })";
  return vm.runInThisContext(`${head}${fs.readFileSync(script, "utf8")}\n;${tail}`, { filename: file });
}

const actions = {
  load_target(script, source) {
    file = source;
    Object.defineProperty(process, "stdin", { value: Readable.from([]) });
    const module = { exports: {} };
    Object.assign(globalThis, { module, exports: module.exports, require: createRequire(file), __dirname: process.cwd() });
    globalThis.require.main = undefined;
    compiled(script);
    return '"values":[]';
  },

  async answer(script, given, call, asked) {
    let seed = 1;
    Math.random = () => (seed = (seed * 48271 + 1013904223) % 2147483647) / 2147483647;
    Object.assign(globalThis, given); // for the expressions, where the script's own names win
    const spoilt = {};
    const spoil = (error, names) => names.match(/[\w$]+/g)?.forEach((name) => {
      const set = (value) => Object.defineProperty(spoilt, name, { value, writable: true });
      Object.defineProperty(spoilt, name, { configurable: true, get() { throw error; }, set });
    });
    const statements = call.replace(/(^|;)(\s*)(const|let)\b/gm, "$1$2var");
    const [result, evaluate] = await compiled(script)(given, spoilt, spoil, statements);
    const values = asked.map((code) => {
      try {
        return `{"value":${asJson(evaluate(result, code))}}`;
      } catch (error) {
        return `{${failure(error)}}`;
      }
    });
    return `"values":[${values}]`;
  },
};

(async () => {
  for await (const line of requests) {
    const [action, ...given] = JSON.parse(line);
    let reply;
    try {
      reply = await actions[action](...given);
    } catch (error) {
      reply = failure(error);
    }
    write(`\n{"id":"${action === "answer" ? "reply" : "ready"}",${reply}}\n`);
  }
})();

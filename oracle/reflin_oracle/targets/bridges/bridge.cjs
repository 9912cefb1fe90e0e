// Reads a line that names the file, and then a line for each call.
const fs = require("fs");
const path = require("path");
const vm = require("vm");
const { createRequire } = require("module");
const { Readable } = require("stream");

const DECLARES = /^(?:async\s+)?(?:function\*?|class|const|let|var)\s+([\w$]+)?/;
const ASSIGNS = /^[\w$.]+\s*=[^=]/;
const ASKS_OR_READS = /readFileSync|prompt\(|stdin/;
const requests = require("readline").createInterface({ input: process.stdin });
const write = process.stdout.write.bind(process.stdout);
const found = {};
let file, trainers;

// JSON.stringify would write null for a number that is not finite.
function asJson(value, depth = 0) {
  if (typeof value === "number") return value.toExponential();
  if (Array.isArray(value) || ArrayBuffer.isView(value)) {
    return `[${Array.from(value, (item) => asJson(item, depth + 1))}]`;
  }
  if (value && typeof value === "object") {
    const keys = depth > 3 ? [] : Object.keys(value);
    return `{${keys.map((key) => `${JSON.stringify(key)}:${asJson(value[key], depth + 1)}`)}}`;
  }
  return ["string", "boolean"].includes(typeof value) ? JSON.stringify(value) : "null";
}

function describe(error) {
  const line = String(error?.stack).split(`${file}:`)[1]?.match(/^\d+/);
  return `${String(error).slice(0, 200)}${line ? ` (${path.basename(file)}, line ${line})` : ""}`;
}

// The top-level statements: each is the fewest lines that compile and that the next does not go on.
function* statements(text) {
  const lines = text.split("\n");
  for (let first = 0, last = 1; last <= lines.length; last++) {
    if (/^\s*([.?:,]|else\b|catch\b|finally\b|&&|\|\|)/.test(lines[last] ?? "")) continue;
    const source = lines.slice(first, last).join("\n");
    try {
      new vm.Script(`(async () => {${source}\n})`);
    } catch {
      if (last < lines.length) continue;
    }
    yield [source.replace(/^(\s|\/\/.*|\/\*[^]*?\*\/)*/, ""), source, first];
    first = last;
  }
}

function withoutModuleSyntax(text) {
  return text
    .replace(/^\ufeff?(#!.*)?/, "")
    .replace(/^import\s+(?:\*\s+as\s+)?([^;"']+?)\s+from\s+(["'].*?["'])/gm, (_, names, from) =>
      `var ${names.replace(/\bas\b/g, ":")} = require(${from})`)
    .replace(/^export\s+(?:default\s+)?(?=async|function|class|const|let|var)/gm, "")
    .replace(/^export\s+(?:default\b|(?=\{))/gm, "module.exports =");
}

function parametersOf(source) {
  let list = source.match(/^(?:async\s+)?([\w$]+)\s*=>/)?.[1] ?? source.match(/\(([^]*?)\)\s*(?:\{|=>)/)?.[1] ?? "";
  list = list.replace(/\/\*[^]*?\*\/|\/\/.*/g, "").replace(/\{[^}]*\}|\[[^\]]*\]/g, "options");
  return list.split(",").map((part) => part.trim()).filter((part) => /^[\w$]/.test(part)).map((part) => {
    const name = part.split("=")[0].trim();
    const escaped = name.replace(/\$/g, "\\$");
    const defaulted = new RegExp(`\\b${escaped}\\s*(\\|\\||\\?|[!=]==?\\s*(undefined|null))|(!|typeof )${escaped}\\b`);
    return [name, !part.includes("=") && !defaulted.test(source)];
  });
}

function described(value) {
  const source = String(value);
  const uses = [...new Set(source.match(/[\w$]+/g))];
  const trainer = trainers.find((name) => typeof value.prototype?.[name] === "function");
  const own = /^class\b/.test(source) ? source.match(/\bconstructor\s*\([^]*/)?.[0] ?? "" : source;
  if (!trainer) return { stages: [parametersOf(own)], uses };
  return { stages: [parametersOf(own), parametersOf(String(value.prototype[trainer]))], uses, trainer };
}

function load() {
  Object.defineProperty(process, "stdin", { value: Readable.from([]) });
  Object.assign(globalThis, { require: createRequire(file), module: { exports: {} } });
  Object.assign(globalThis, { exports: globalThis.module.exports, __dirname: path.dirname(file) });
  const text = withoutModuleSyntax(fs.readFileSync(file, "utf8"));
  new vm.Script(`(async () => {${text}\n})`, { filename: file });
  for (const [code, source, lineOffset] of statements(text)) {
    const declared = code.match(DECLARES);
    const isDefinition = /^(async\s+)?(function|class)|^[^=]*=\s*(async\s*)?(function|class|\(.*=>)/.test(code);
    if (!(declared || ASSIGNS.test(code)) || (ASKS_OR_READS.test(code) && !isDefinition)) continue;
    try {
      vm.runInThisContext(source, { filename: file, lineOffset, timeout: 2000 });
      const name = declared?.[1] ?? code.match(/^([\w$]+)\s*=/)?.[1];
      if (name) found[name] = vm.runInThisContext(name);
    } catch {} // what it should have defined shows as an error, if it is ever used
  }
  const exported = globalThis.module.exports;
  const members = typeof exported === "function" ? { [exported.name || "exports"]: exported } : exported;
  for (const [name, value] of Object.entries(members ?? {})) found[name] ??= value;
  const functions = Object.entries(found).filter(([, value]) => typeof value === "function");
  return { definitions: Object.fromEntries(functions.map(([name, f]) => [name, described(f)])) };
}

function predictions(predict, points) {
  try {
    const labels = points.map((x) => predict([...x]));
    if (labels.every((label) => typeof label !== "object")) return labels.map(Number);
  } catch {} // it may take all the points at once
  return predict(points);
}

async function answer({ name, stages, points }) {
  let seed = 1;
  Math.random = () => (seed = (seed * 48271 + 1013904223) % 2147483647) / 2147483647;
  const [first, second] = stages.map((given) => given.map((value) => value ?? undefined));
  const target = found[name];
  let result = await (second || /^class\b/.test(target) ? new target(...first) : target(...first));
  if (second) {
    const returned = await result[described(target).trainer](...second);
    if (!Object.values(result).some((value) => value?.length) && returned) result = returned;
  }
  if (typeof result === "function") return { result: { predictions: predictions(result, points) } };
  if (typeof result?.predict !== "function" || result.predict.length > 1) return { result };
  try {
    return { result, predictions: predictions((x) => result.predict(x), points) };
  } catch (error) {
    return { result, predict_error: describe(error) };
  }
}

(async () => {
  for await (const line of requests) {
    if (!line) continue;
    const request = JSON.parse(line);
    if (request.file) ({ file, trainers } = request);
    let reply;
    try {
      reply = request.file ? load() : await answer(request);
    } catch (error) {
      reply = { error: describe(error) };
    }
    write(`\n${asJson({ id: request.id ?? "ready", ...reply }, -2)}\n`);
  }
})();

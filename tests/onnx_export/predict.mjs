// For each NAME given, runs NAME.onnx on the columns in NAME.json, and prints a line of JSON.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";

ort.env.wasm.numThreads = 1;

const tensor = (cells) =>
  typeof cells[0] === "string"
    ? new ort.Tensor("string", cells)
    : new ort.Tensor("float64", cells.map((cell) => cell ?? NaN));
const plain = (cell) => (typeof cell === "bigint" ? Number(cell) : cell);

for (const name of process.argv.slice(2)) {
  const session = await ort.InferenceSession.create(readFileSync(`${name}.onnx`));
  const columns = JSON.parse(readFileSync(`${name}.json`, "utf8"));
  const inputs = session.inputNames.map((input) => [input, tensor(columns[input])]);
  const outputs = await session.run(Object.fromEntries(inputs));
  const answers = session.outputNames.map((output) => [output, Array.from(outputs[output].data, plain)]);
  console.log(JSON.stringify(Object.fromEntries(answers)));
}

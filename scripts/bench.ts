// npm run bench [-- NAME [ARGUMENT...]]: runs one benchmark, or else each in turn.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";

const all = readdirSync("bench")
  .filter((file) => file.endsWith(".ts") && file !== "measure.ts")
  .map((file) => file.slice(0, -".ts".length));
const [chosen, ...args] = process.argv.slice(2);
if (chosen !== undefined && !all.includes(chosen)) {
  console.error(`There is no benchmark "${chosen}". Choose from ${all.join(", ")}.`);
  process.exit(2);
}

// It makes every start of Node parse a file of certificates, which would hide ours in one ratio and swell it in others.
delete process.env.NODE_EXTRA_CA_CERTS;

for (const name of chosen === undefined ? all : [chosen]) {
  const { status } = spawnSync(process.execPath, ["--import=tsx", `bench/${name}.ts`, ...args], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}

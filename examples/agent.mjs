// An agent for a `list` queue that speaks only Redis.
//
//   npm install redis
//   node agent.mjs QUEUE [NAME]
//
// Give each running copy its own NAME, and the same one after a restart: it then finishes what it was killed holding.
import { createHash } from "node:crypto";
import { createClient } from "redis";

// Your work goes here. During a long step, call `await progress(note, usageSoFar)` now and then.
async function handle(decision, progress) {
  const content = `handled: ${decision.text}`;
  const sha256 = createHash("sha256").update(content, "utf8").digest("hex");
  return { usage: { calls: 1 }, artifacts: [{ kind: "answer", content, sha256 }] };
}

const [queue, name = "node"] = process.argv.slice(2);
if (!queue) {
  console.error("usage: node agent.mjs QUEUE [NAME]");
  process.exit(2);
}
const held = `${queue}:held:${name}`;
const prefix = process.env.SHUNTER_PREFIX || "shunter";
const results = `${prefix}:results`;
const redis = await createClient({ url: process.env.SHUNTER_REDIS_URL }).on("error", console.error).connect();

// A step is no longer wanted if its plan has ended or expired, or if it has been sent again.
async function wanted({ id, step }) {
  if (!step?.timeout || !step.reports) return true;
  const plan = JSON.parse(await redis.get(`${prefix}:plan:${id}`));
  const state = plan?.steps.find((state) => state.step.id === step.id);
  return state?.status === "running" && state.attempt === step.attempt;
}

async function progress(decision, detail, usage = {}) {
  if (!decision.step?.reports) return;
  const { delivery_id } = decision;
  await redis.xAdd(results, "*", { delivery_id, status: "progress", detail, usage: JSON.stringify(usage) });
  if (!(await wanted(decision))) throw new Error("the step is no longer wanted");
}

while (true) {
  const message = (await redis.lIndex(held, 0)) ?? (await redis.blMove(queue, held, "RIGHT", "LEFT", 1));
  if (message === null) continue;

  let decision, result;
  try {
    decision = JSON.parse(message);
    if (!(await wanted(decision))) {
      await redis.del(held);
      continue;
    }
    const { usage, artifacts } = await handle(decision, (...report) => progress(decision, ...report));
    result = { status: "done", usage: JSON.stringify(usage), artifacts: JSON.stringify(artifacts) };
  } catch (error) {
    console.error(error);
    result = { status: "failed", detail: String(error) };
  }

  // One transaction answers and lets go, so a kill can repeat the work but never lose it.
  const settle = redis.multi();
  if (decision?.step?.reports) settle.xAdd(results, "*", { delivery_id: decision.delivery_id, ...result });
  else if (result.status === "failed") settle.lPush(`${queue}:failed`, message);
  await settle.del(held).exec();
}

// An agent for a `list` queue that speaks only Redis.
//
//   npm install redis
//   node agent.mjs QUEUE [NAME]
//
// Give each running copy its own NAME, and the same one after a restart: it then finishes what it was killed holding.
import { createHash } from "node:crypto";
import { createClient } from "redis";

// Your work goes here.
async function handle(decision) {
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
const results = `${process.env.SHUNTER_PREFIX || "shunter"}:results`;
const redis = await createClient({ url: process.env.SHUNTER_REDIS_URL }).on("error", console.error).connect();

while (true) {
  const message = (await redis.lIndex(held, 0)) ?? (await redis.blMove(queue, held, "RIGHT", "LEFT", 1));
  if (message === null) continue;

  let decision, result;
  try {
    decision = JSON.parse(message);
    const { usage, artifacts } = await handle(decision);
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

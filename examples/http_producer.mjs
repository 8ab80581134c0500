// A producer that uses the HTTP gateway. Its Idempotency-Key makes a request safe to send again after any failure.
// Run it with: node http_producer.mjs "quote air freight to Oslo"
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

const { GATEWAY = "http://127.0.0.1:8080", SHUNTER_HTTP_TOKEN } = process.env;

async function route(text) {
  const headers = { authorization: `Bearer ${SHUNTER_HTTP_TOKEN}`, "idempotency-key": randomUUID() };
  const body = JSON.stringify({ text });
  for (let attempt = 0; attempt < 10; attempt++) {
    const reply = await fetch(`${GATEWAY}/v1/requests?wait=30`, { method: "POST", headers, body });
    if (reply.status === 200) return reply.json();
    if (![202, 429, 503].includes(reply.status)) throw new Error((await reply.json()).detail);
    await sleep(1000 * (reply.headers.get("retry-after") ?? 1));
  }
  throw new Error("no decision after ten attempts");
}

const decision = await route(process.argv[2]);
console.log(decision.id, decision.scene);

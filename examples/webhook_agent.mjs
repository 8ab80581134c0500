// An agent for a scene with `deliver: http` and `reports: true`. It checks the signature, answers at once, and reports
// through the gateway when its work is done. If it dies before that, the step times out and is sent again.
// Run it with: npm install standardwebhooks && node webhook_agent.mjs 3000
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const { GATEWAY = "http://127.0.0.1:8080", SHUNTER_HTTP_TOKEN, SHUNTER_WEBHOOK_SECRET } = process.env;
const webhook = new Webhook(SHUNTER_WEBHOOK_SECRET);

async function handle(decision) {
  console.log("working on", decision.text); // Your work goes here. A repeat has the same delivery_id.
  const result = { delivery_id: decision.delivery_id, status: "done", usage: { calls: 1 } };
  const headers = { authorization: `Bearer ${SHUNTER_HTTP_TOKEN}` };
  const reply = await fetch(`${GATEWAY}/v1/results`, { method: "POST", headers, body: JSON.stringify(result) });
  if (!reply.ok) throw new Error((await reply.json()).detail);
}

createServer(async (request, response) => {
  try {
    handle(webhook.verify(await text(request), request.headers)).catch(console.error);
    response.writeHead(202).end();
  } catch {
    response.writeHead(401).end();
  }
}).listen(process.argv[2], "127.0.0.1");

// Node's two clients; all.sh describes the output.
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import tls from "node:tls";

const clients = {
  "node-fetch": async (url, signal) => (await fetch(url, { signal })).status,
  "node-http": (url, signal) =>
    new Promise((resolve, reject) => {
      (url.startsWith("https:") ? https : http).get(url, { signal }, (response) => resolve(response.resume().statusCode)).on("error", reject);
    }),
};

// fetch has no option for a CA, so the API server comes last, when the defaults can change.
const isAPI = (url) => url.includes("/readyz");
for (const url of process.argv.slice(2).sort((a, b) => isAPI(a) - isAPI(b))) {
  if (isAPI(url)) tls.setDefaultCACertificates([fs.readFileSync(process.env.CLUSTER_CA, "utf8")]);
  for (const [name, get] of Object.entries(clients)) {
    const status = await get(url, AbortSignal.timeout(10_000)).catch((error) => error.cause?.cause ?? error.cause ?? error);
    fs.writeSync(1, `${name} ${url} ${status === 200 ? "ok" : status}\n`);
  }
}
process.exit();

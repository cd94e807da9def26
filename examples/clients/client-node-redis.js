// Sends one job with node-redis: client-node-redis.js SOCKET JOB [ARG...]
const { createClient } = require("redis");

async function main(path, ...job) {
  // node-redis sends nothing twice. These options make it fail at once when the daemon is away.
  const client = createClient({
    socket: { path, reconnectStrategy: false },
    disableOfflineQueue: true,
  });
  client.on("error", () => {}); // the call that it breaks is rejected too
  await client.connect();
  try {
    console.log(JSON.stringify(await client.sendCommand(job)));
  } finally {
    if (client.isOpen) client.destroy();
  }
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});

// Sends one job with ioredis: client-ioredis.js SOCKET JOB [ARG...]
const Redis = require("ioredis");

const [path, ...job] = process.argv.slice(2);
// When the connection breaks, reject the unanswered jobs in place of sending them again.
const client = new Redis({ path, maxRetriesPerRequest: 0, autoResendUnfulfilledCommands: false });

client
  .call(...job)
  .then((reply) => console.log(JSON.stringify(reply)))
  .catch((error) => {
    console.error(error.message);
    process.exitCode = 1;
  })
  .finally(() => client.disconnect());

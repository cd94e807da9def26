// Prints what node-redis or ioredis makes of a daemon: node.js LIBRARY SOCKET
const libraries = {
  async "node-redis"(path) {
    const client = await require("redis").createClient({ socket: { path } }).connect();
    return {
      call: (...job) => client.sendCommand(job),
      cell: (key, column) => client.hGet(key, column),
      row: (key) => client.hGetAll(key),
      group: () => client.multi().addCommand(["double", "1"]).hGet("parts:2", "name").exec(),
      close: () => client.close(),
    };
  },
  async ioredis(path) {
    const client = new (require("ioredis"))(path);
    return {
      call: (...job) => client.call(...job),
      cell: (key, column) => client.hget(key, column),
      row: (key) => client.hgetall(key),
      group: async () => {
        const results = await client.multi().call("double", 1).hget("parts:2", "name").exec();
        return results.map(([error, reply]) => error ?? reply);
      },
      close: () => client.quit(),
    };
  },
};

async function main(library, path) {
  const client = await libraries[library](path);
  const jobs = Array.from({ length: 20000 }, (_, i) => client.call("double", String(i)));
  const seen = {
    doubled: (await Promise.all(jobs)).filter((reply, i) => reply === 2 * i).length,
    name: await client.cell("parts:1", "name"),
    missing: await client.cell("parts:9", "name"),
    row: await client.row("parts:1"),
    group: await client.group(),
    error: await client.call("fail").catch((error) => error.message),
  };
  await client.close();
  console.log(JSON.stringify(seen));
}

main(...process.argv.slice(2));

// Eight worker threads compress buffers of many sizes, and pass them to the main thread.
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');
const zlib = require('node:zlib');

if (isMainThread) {
  let total = 0;
  let busy = 8;
  for (let n = 0; n < busy; n++) {
    new Worker(__filename, { workerData: 20 * Number(process.argv[2]) }).on('message', (packed) => {
      if (packed) total += zlib.inflateSync(packed).length;
      else if (--busy === 0) {
        console.log(total);
        process.stdin.on('end', () => process.exit()).resume();
      }
    });
  }
} else {
  const recent = [];
  for (let i = 0; i < workerData; i++) {
    recent[i % 200] = Buffer.alloc(100 + (i * 7919) % (i % 10 ? 20000 : 400000), `row ${i}`);
    parentPort.postMessage(zlib.deflateSync(recent[i % 200], { level: 1 }));
  }
  parentPort.postMessage(null);
  parentPort.on('message', () => {});
}

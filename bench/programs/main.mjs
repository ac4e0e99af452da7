// Runs one program under Node, Bun or Deno: main.mjs <family> <program> <parameters as JSON>
//
// A program gives a port if it is a server, a job if it makes its own load, or else what it has measured. A job
// follows the load generator's protocol: for each line on standard input it runs for that many seconds.
import process from 'node:process';
import { createInterface } from 'node:readline';

const [family, name, parameters] = process.argv.slice(2);
const programs = await import(`./${family}.mjs`);
const started = await programs[name](JSON.parse(parameters));
const say = (message) => console.log(JSON.stringify(message));

if (typeof started === 'function') {
  say({});
  for await (const seconds of createInterface({ input: process.stdin })) {
    const slice = { running: true };
    setTimeout(() => (slice.running = false), seconds * 1000);
    const began = performance.now();
    const count = await started(slice);
    say({ count, seconds: (performance.now() - began) / 1000 });
  }
} else {
  say(typeof started === 'number' ? { port: started } : started);
}

// A node:test file that runs one scenario under the given seeds, and prints a digest of each seed's timeline.
//
//   node timelines.mjs <scenario> <seeds as JSON> <certificate as JSON>
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { simulate } from 'anyloop/sim';
import { scenarios } from './scenarios.mjs';

const [name, seeds, certificate] = process.argv.slice(2);
const scenario = scenarios(JSON.parse(certificate))[name];

test(name, async () => {
  for (const seed of JSON.parse(seeds)) {
    const timeline = await simulate({ seed }, (sim) => scenario(sim).then(sim.timeline));
    console.log(`seed ${seed}: ${createHash('sha1').update(timeline).digest('hex')}`);
    if (process.env.SHOW) console.log(timeline);
  }
});

// Runs the journal under 1,000 seeds, with one of the bugs if it is named: node check.mjs [parser | log]
import { explore } from 'anyloop/sim';
import { bugs } from './bugs.mjs';
import { crashWhileAppending } from './scenario.mjs';

const [bug] = process.argv.slice(2);
if (bug && !Object.hasOwn(bugs, bug)) {
  console.error(`There is no bug called "${bug}". Name ${Object.keys(bugs).join(' or ')}, or none.`);
  process.exit(2);
}

let survived = 0;
try {
  await explore({ seeds: 1000 }, async (sim) => {
    await crashWhileAppending(sim, bugs[bug]);
    survived++;
  });
  console.log(`Survived ${survived} seeds.`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}

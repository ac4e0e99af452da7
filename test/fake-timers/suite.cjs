// The same tests for Jest and for Vitest. `tool` is the runner's `jest` or `vi`, and `settings` make it fake all it can.
const exercise = require('./exercise.cjs');

module.exports = function defineTests({ test, expect, tool, settings }) {
  const backends = ['auto', 'poll', 'node'];
  const fake = () => tool.useFakeTimers(settings);

  if (process.env.FAKED === 'before') fake();
  const { createLoop } = require('anyloop');
  tool.useRealTimers();

  test.each(backends)('a loop on %s works under fake timers, and after them', async (backend) => {
    const loop = createLoop({ backend });
    fake();
    await exercise(loop);
    expect(tool.getTimerCount()).toBe(0);
    tool.useRealTimers();
    await exercise(loop);
    await loop.close();
  });
};

// Times importing anyloop and creating a loop, in a process that has loaded nothing else of it.
export async function importAndCreate() {
  const began = performance.now();
  const { createLoop } = await import('anyloop');
  createLoop();
  return { milliseconds: performance.now() - began };
}

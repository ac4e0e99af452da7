// Times importing anyloop, creating a loop and listening, in a process that has loaded nothing else of it.
export async function importAndListen() {
  const began = performance.now();
  const { createLoop } = await import('anyloop');
  await createLoop().listen({ host: '127.0.0.1', port: 0 });
  return { milliseconds: performance.now() - began };
}

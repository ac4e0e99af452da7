/**
 * The file of the code that is `depth` calls above `callee`, which must be running. It takes microseconds, and is for
 * the places where Node asks something of an object without saying what for.
 */
export function callerFile(callee: (...args: never[]) => unknown, depth: number): string | null | undefined {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const trace: { stack?: NodeJS.CallSite[] } = {};
  Object.assign(Error, { prepareStackTrace: (_error: Error, sites: unknown) => sites, stackTraceLimit: depth });
  Error.captureStackTrace(trace, callee);
  const file = trace.stack?.[depth - 1]?.getFileName?.();
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return file;
}

import { errorCode, type Failure, failureOf } from '@anyloop/core';

const UNKNOWN = failureOf('UNKNOWN');

/** The `Failure` for one of Node's errors. One that no system call caused counts as `otherwise`. */
export function failureFrom(error: unknown, otherwise = 'EIO'): Failure {
  const code = errorCode(error) ?? otherwise;
  // On Windows, libuv says EOF when a pipe's reader leaves while a write waits.
  const failure = failureOf(code === 'EOF' ? 'EPIPE' : code);
  return failure === UNKNOWN ? failureOf(otherwise) : failure;
}

/** Runs a call of Node's that throws where the seam wants a number. */
export function attempt(call: () => void): Failure | 0 {
  try {
    call();
    return 0;
  } catch (error) {
    return failureFrom(error, 'EINVAL');
  }
}

/** Waits for an asynchronous call of Node's, and gives its value or its failure. */
export function outcomeOf<T>(call: Promise<T>): Promise<T | Failure> {
  return call.catch((error) => {
    // No failure number could say which permission of Node's is missing.
    if (errorCode(error) === 'ERR_ACCESS_DENIED') throw error;
    return failureFrom(error, 'EINVAL');
  });
}

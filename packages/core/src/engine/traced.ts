import { errorCode } from '../errors.js';
import { handled } from './wait.js';

/**
 * Gives the outcome of `work`, and puts the functions that await it into the stack of its error. That error was made
 * when the kernel answered, so its own stack shows only the loop. Doing this afterwards costs a success nothing.
 */
export function traced<T>(work: Promise<T>): Promise<T> {
  async function awaited(): Promise<T> {
    try {
      return await work;
    } catch (error) {
      // A wrong argument was found within the call, so that error has its caller already.
      if (error instanceof Object && !/^ERR_(INVALID|OUT_OF)/.test(`${errorCode(error)}`))
        Error.captureStackTrace(error);
      // As for any wait that a close cancels. It comes second, because a second reader of the promise hides the first.
      if (errorCode(error) === 'ECANCELED') handled(outcome);
      throw error;
    }
  }
  const outcome = awaited();
  return outcome;
}

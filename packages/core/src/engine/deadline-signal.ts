import { checkDuration } from '../validate.js';
import { Context } from './context.js';
import { timeout } from './deadlines.js';
import type { Engine } from './engine.js';

/** `loop.deadline`. It is a timeout and not a timer, so an answer that has arrived in time is delivered before it fires. */
export function deadlineSignal(engine: Engine, ms: number): AbortSignal {
  checkDuration('ms', ms);
  engine.checkOpen('deadline');
  const controller = new AbortController();
  if (ms === Infinity) return controller.signal;
  const context = new Context();
  const abort = (): void => controller.abort(new DOMException(`The deadline of ${ms} ms has passed`, 'TimeoutError'));
  const expire = (): void => {
    context.runInAsyncScope(abort);
    context.emitDestroy();
  };
  engine.deadlines.start(timeout(expire), ms);
  return controller.signal;
}

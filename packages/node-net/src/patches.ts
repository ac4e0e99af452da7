/** Changes to objects that are not ours, which can be taken back together. */
export class Patches {
  readonly #undo: (() => void)[] = [];

  /** Replaces a property with what `make` gives for its present value. */
  replace<Target extends object, Name extends keyof Target>(
    target: Target,
    name: Name,
    make: (original: Target[Name]) => Target[Name],
  ): void {
    const original = target[name];
    const wasOwn = Object.hasOwn(target, name);
    const replacement = make(original);
    // Node keeps what `util.promisify` needs in symbols on the function.
    if (typeof original === 'function') {
      for (const key of Object.getOwnPropertySymbols(original)) {
        if (!(key in (replacement as object))) Reflect.set(replacement as object, key, Reflect.get(original, key));
      }
    }
    target[name] = replacement;
    this.#undo.push(() => {
      // Whoever has replaced it since still calls ours, and will put ours back.
      if (target[name] !== replacement) return;
      if (wasOwn) target[name] = original;
      else delete target[name];
    });
  }

  onUndo(action: () => void): void {
    this.#undo.push(action);
  }

  undo(): void {
    for (const undo of this.#undo.splice(0).reverse()) undo();
  }
}

// Preloaded, so that anyloop and the kit take their macOS branches. Node's own code has chosen Linux's by now.
Object.defineProperty(process, 'platform', { value: 'darwin' });

// This runs ahead of the generated bindings, in their realm, which the plugin does not share.

// The bindings register every handle for finalization, and the engine never runs finalizers. The records would stay
// until they fill the heap, after some 230,000 calls, and from then on every call would collect garbage.
// The bindings drop borrowed handles themselves, and src/handles.ts drops the others.
globalThis.FinalizationRegistry = class {
  register() {}
  unregister() {}
};

// The machine, as WebAssembly in a worker. Nothing is loaded until a reader asks for it.
// A page that was opened as a file may fetch nothing, so the data come as scripts and the worker as a blob.
const machine = (() => {
  /** @type {Map<string, Promise<any>>} */
  const loaded = new Map();

  /**
   * The value in one of the site's `machine/` scripts.
   * @param {string} name
   */
  function load(name) {
    const fetchIt = () =>
      new Promise((resolve, reject) => {
        const script = document.createElement("script");
        script.src = `${path_to_root}machine/${name}.js`;
        script.addEventListener("value", (event) => resolve(/** @type {CustomEvent} */ (event).detail));
        script.addEventListener("error", () => {
          loaded.delete(name);
          reject(new Error(`error: cannot load ${script.src}`));
        });
        document.head.append(script);
      });
    const value = loaded.get(name) ?? fetchIt();
    loaded.set(name, value);
    return value;
  }

  /** The worker's whole program. It sees nothing of this file. */
  function work() {
    /** @type {Promise<WebAssembly.Module>} */
    let module;

    let [isStopped, nextPause] = [false, 0];

    /** A busy worker gets no messages, so the machine is suspended now and then. */
    async function pause() {
      if (performance.now() > nextPause) {
        await new Promise((resume) => setTimeout(resume));
        nextPause = performance.now() + 100;
      }
      return isStopped;
    }

    onmessage = async ({ data: { code, stop, inputs } }) => {
      if (code) return void (module = WebAssembly.compileStreaming(fetch(`data:application/wasm;base64,${code}`)));
      if (stop) return void (isStopped = true);
      const { Suspending, promising = (serve) => serve } = WebAssembly;
      /** @type {WebAssembly.Memory} */
      let memory;
      // Addresses above 2 GiB arrive as negative numbers.
      const bytes = (/** @type {number} */ at, /** @type {number} */ len) => new Uint8Array(memory.buffer, at >>> 0, len);
      const worker = {
        input_len: (/** @type {number} */ index) => inputs[index].byteLength,
        read_input: (/** @type {number} */ index, /** @type {number} */ at) =>
          bytes(at, inputs[index].byteLength).set(new Uint8Array(inputs[index])),
        post: (/** @type {number} */ at, /** @type {number} */ len) =>
          postMessage(JSON.parse(new TextDecoder().decode(bytes(at, len)))),
        is_stopped: Suspending ? new Suspending(pause) : () => false,
      };
      try {
        // Each request gets new memory.
        const { exports } = await WebAssembly.instantiate(await module, { worker });
        memory = /** @type {WebAssembly.Memory} */ (exports.memory);
        await promising(/** @type {() => unknown} */ (exports.serve))();
      } catch (error) {
        postMessage({ errors: [`error: the machine stopped, perhaps for lack of memory (${error}); try the command`] });
      }
    };
  }

  /** A worker that answers one request at a time. */
  async function start() {
    const code = await load("wasm");
    const program = URL.createObjectURL(new Blob([`(${work})()`], { type: "text/javascript" }));
    const worker = new Worker(program);
    worker.postMessage({ code });
    /** @type {(error: Error) => void} */
    let abandon;
    return {
      /**
       * Rejects with the text that the command would print.
       * @param {object} request
       * @param {ArrayBuffer[]} files
       * @param {(text: string) => void} [onProgress]
       * @returns {Promise<any>}
       */
      ask: (request, files = [], onProgress) =>
        new Promise((resolve, reject) => {
          worker.onmessage = ({ data }) => {
            if (data.progress) onProgress?.(data.progress);
            else if (data.errors) reject(new Error(data.errors.join("\n\n")));
            else resolve(data.answer);
          };
          const inputs = [new TextEncoder().encode(JSON.stringify(request)).buffer, ...files];
          abandon = reject;
          worker.postMessage({ inputs }, inputs);
        }),
      /** Has a check answer with what it has found so far, if this browser can suspend it. */
      stop() {
        if (WebAssembly.Suspending) worker.postMessage({ stop: true });
        else abandon(new Error("error: no verdict: the check was stopped, and this browser cannot keep what it had found"));
      },
      end() {
        worker.terminate();
        URL.revokeObjectURL(program);
      },
    };
  }

  /**
   * @template {keyof HTMLElementTagNameMap} Tag
   * @param {Tag} tag
   * @param {Record<string, unknown>} properties
   * @param {(Node | string)[]} children
   */
  function element(tag, properties = {}, ...children) {
    const made = document.createElement(tag);
    Object.assign(made, properties).append(...children);
    return made;
  }

  /** @param {unknown} error */
  const failure = (error) =>
    element("pre", { className: "failure", role: "alert", tabIndex: 0 }, error instanceof Error ? error.message : String(error));

  return { load, start, element, failure };
})();

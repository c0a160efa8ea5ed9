/** The way from the page to the site's root, which mdBook defines on every page. */
declare const path_to_root: string;

/** mdBook's search, which a book may turn off. `doc_urls` is there once the index has loaded. */
declare const search: { doc_urls: string[] };
declare const elasticlunr: undefined | { Index: { prototype: SearchIndex } };

interface SearchIndex {
  documentStore: { getDoc(ref: string): object | null };
  search(this: SearchIndex, text: string, options: object): { ref: string; doc: object | null }[];
}

/** What the tool writes ahead of the scripts. */
declare const SITE: { edition: string; hasMachine: boolean; names: Record<string, string[]> };

/** JavaScript promise integration, which older browsers lack. */
declare namespace WebAssembly {
  const Suspending: undefined | (new (wait: () => Promise<unknown>) => Function);
  const promising: undefined | ((run: () => unknown) => () => unknown);
}

/** What page/src sends and takes. */
interface Checked {
  diagnostics: string[];
  exit: 0 | 1 | 2;
  figures: string;
  report: { verdict: string; summary: string };
}

type Agent = "host" | { copy: number } | { thread: { block: number; thread: number } };
type Choice = "finish" | { step: Agent[] } | { run: Agent[] };

interface Party {
  agents: Agent[];
  subject: string;
  action: string;
  line: number | null;
  canMove: boolean;
}

interface BarrierState {
  name: string;
  is_mbarrier: boolean;
  counts_warps: boolean;
  phase: number;
  pending: number;
  tx_count: number;
}

interface Position {
  parties: Party[];
  barriers: BarrierState[];
  events: { line: number; html: string }[];
  findings: { line: number; html: string }[];
  obstacle: string | null;
  isOver: boolean;
}

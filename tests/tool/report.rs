//! What a report says besides its verdict: the launch, its assumptions, and how far it goes.

use serde_json::{Value, json};

use crate::support::{Ran, Scratch, example};

const STORES_INDEX: &str = "st.global.u32 [%word], %me;";
/// The last thread to come leaves its index.
const SWAPS_INDEX: &str = "atom.relaxed.gpu.global.exch.b32 %value, [%word], %me;";

/// A folder with `k.ptx`, whose kernel takes one buffer and has `body` from line 8.
fn kernel(body: &str) -> Scratch {
    let scratch = Scratch::new();
    let ptx = format!(
        ".version 8.0
         .target sm_90
         .address_size 64
         .entry _Z4tilePj(.param .u64 word) {{
         .reg .u32 %me, %value; .reg .u64 %word; .reg .pred %p;
         ld.param.u64 %word, [word];
         mov.u32 %me, %tid.x;
         {body}
         }}"
    );
    scratch.write("k.ptx", ptx);
    scratch
}

fn check(scratch: &Scratch, flags: &str) -> Ran {
    let command = format!("check k.ptx --arg buffer:64 {flags}");
    scratch.run(&Vec::from_iter(command.split_whitespace()))
}

fn mentions(sentences: &Value, words: &str) -> bool {
    let mut sentences = sentences.as_array().unwrap().iter();
    sentences.any(|it| it.as_str().unwrap().contains(words))
}

#[test]
fn it_states_the_launch_with_its_defaults() {
    let scratch = kernel("");
    let flags = "--cluster 2 --block 4,2 --shared 16 --cooperative";
    check(&scratch, flags).exits(0).says(
        "launch: tile --grid 2 --block 4,2,1 --cluster 2 --shared 16 --cooperative --arg buffer:64\n",
    );
    assert_eq!(
        check(&scratch, &format!("{flags} --json")).json()["launch"],
        json!({
            "kernel": "tile",
            "grid": [2, 1, 1],
            "block": [4, 2, 1],
            "cluster": [2, 1, 1],
            "shared_bytes": 16,
            "cooperative": true,
            "arguments": ["buffer:64"],
        })
    );
}

#[test]
fn an_example_states_the_shape_that_was_explored() {
    let scratch = Scratch::new();
    let directives = "//@ arch: sm_90\n//@ launch: grid=64 block=256\n//@ explore: grid=2 block=3";
    scratch.write("k.rs", format!("{directives}\nfn main() {{}}\n"));
    let result = scratch
        .run(&["check", "k.rs", "--json", "--grid", "1"])
        .json();
    assert_eq!(result["launch"]["grid"], json!([1, 1, 1]));
    assert_eq!(result["launch"]["block"], json!([3, 1, 1]));
}

#[test]
fn only_the_default_of_one_thread_gets_a_warning() {
    let scratch = kernel(STORES_INDEX);
    let warned = check(&scratch, "--json")
        .exits(0)
        .says("warning: ")
        .says("--block N");
    assert!(mentions(&warned.json()["assumptions"], "one thread"));
    assert_eq!(check(&scratch, "--block 1").exits(0).stderr, "");

    scratch.write("k.ptx", scratch.read("k.ptx").replace("%tid.x", "7"));
    assert_eq!(check(&scratch, "").exits(0).stderr, "");
}

#[test]
fn the_card_bounds_the_blocks_that_run_at_once() {
    let scratch = kernel("");
    check(&scratch, "--grid 40 --cooperative")
        .exits(0)
        .says("assumes: all 40 blocks run at once");
    check(&scratch, "--grid 40 --sms 1")
        .exits(0)
        .says("32 at a time");
    check(&scratch, "--grid 40 --sms 1 --cooperative")
        .exits(2)
        .says("does not fit");
    check(&scratch, "--sms 0").exits(2).says("--sms");
    check(&scratch, "--sms 1 --on gpu")
        .exits(2)
        .says("`--sms` is for the machine");
}

#[test]
fn only_a_whole_search_that_left_nothing_out_is_a_proof() {
    let stops = format!("{STORES_INDEX} frobnicate;");
    for (body, flags, status, extent) in [
        ("", "", 0, "exhaustive"),
        ("", "--allow race.unordered", 0, "exhaustive"),
        (STORES_INDEX, "--allow race.unordered", 0, "allowed"),
        (
            STORES_INDEX,
            "--allow race.unordered --exhaustive",
            0,
            "allowed",
        ),
        (STORES_INDEX, "--replay 1x0", 1, "bounded"),
        ("frobnicate;", "", 2, "cut_short"),
        (&stops, "", 1, "cut_short"),
    ] {
        let (scratch, is_proof) = (kernel(body), extent == "exhaustive");
        let flags = format!("--block 2 {flags}");
        let result = check(&scratch, &format!("{flags} --json"))
            .exits(status)
            .json();
        assert_eq!(result["extent"], extent, "{body} {flags}");
        assert_eq!(result["exhaustive"], is_proof);
        assert_eq!(
            mentions(&result["assumptions"], "is allowed"),
            flags.contains("--allow")
        );

        let text = check(&scratch, &format!("{flags} --html k.html")).stdout;
        for said in [text, scratch.read("k.html")] {
            assert_eq!(said.contains("exhaustively"), is_proof, "{said}");
            assert_eq!(said.contains("not a proof"), !is_proof, "{said}");
            assert!(
                said.contains("launch: tile") && said.contains("assumes: "),
                "{said}"
            );
        }
    }
}

#[test]
fn an_example_that_allows_a_race_is_no_proof_in_any_report() {
    let body = "//@ arch: sm_90\n//@ launch: block=2\n//@ allow: race.unordered\n\
                static mut WORD: u32 = 0;\n\
                unsafe { core::arch::asm!(\"st.u32 [{}], 1;\", in(reg64) &raw mut WORD) };\n\
                assert!(txbarrier::thread::index() < 2);";
    let text = format!("# A\n\nr[a]\nIt holds.\n\n{}", example("a", body));
    let book = Scratch::book(&[("a.md", &text)]);
    book.run(&["test", "--junit", "junit.xml"])
        .exits(0)
        .says("(ok; findings allowed)")
        .says("1 passed, 0 of them explored exhaustively");
    assert!(
        book.read("junit.xml")
            .contains("not a proof: findings allowed")
    );

    let result = &book.run(&["test", "--json"]).json()["examples"][0];
    assert_eq!(result["exhaustive"], false);
    assert_eq!(result["extent"], "allowed");
    assert!(mentions(
        &result["assumptions"],
        "`race.unordered` is allowed"
    ));

    book.run(&["site", "-o", "out"]).exits(0);
    let page = book.read("out/a.html");
    assert!(
        page.contains(r#"partial">Explored, with findings allowed"#),
        "{page}"
    );
}

#[test]
fn a_failure_on_one_target_leaves_the_others_unexplored() {
    let text = format!("r[a]\nIt holds.\n\n{}", example("a", "panic!(\"no\");"));
    let result = Scratch::book(&[("a.md", &text)])
        .run(&["test", "--json"])
        .exits(1)
        .json();
    assert_eq!(result["examples"][0]["exhaustive"], false);
    assert_eq!(result["examples"][0]["extent"], "cut_short");
}

#[test]
fn results_that_differ_come_with_two_schedules() {
    let scratch = kernel(SWAPS_INDEX);
    let result = check(&scratch, "--block 2 --json").exits(0).json();
    let note = &result["notes"][0];
    assert_eq!(note["kind"], "results_differ");
    let [first, second] = [0, 1].map(|index| note["schedules"][index].as_str().unwrap());
    check(&scratch, "--block 2")
        .says("note: the result depends on the schedule")
        .says(&format!("(`--replay {first}` and `--replay {second}`)"));

    let first_to_swap = |schedule| {
        let flags = format!("--block 2 --replay {schedule} --html k.html --json");
        assert_eq!(check(&scratch, &flags).exits(0).json()["notes"], json!([]));
        let page = scratch.read("k.html");
        [0, 1].into_iter().min_by_key(|thread| {
            page.find(&format!("<b>thread {thread}</b> atomically"))
                .unwrap()
        })
    };
    assert_ne!(first_to_swap(first), first_to_swap(second));

    let sum = kernel(&SWAPS_INDEX.replace("exch.b32", "add.u32"));
    assert_eq!(check(&sum, "--block 2 --json").json()["notes"], json!([]));
}

#[test]
fn many_findings_are_folded_and_all_are_named() {
    let store = |word| format!("st.global.u32 [%word+{}], %me;\n", 4 * word);
    let scratch = kernel(&(String::from_iter((0..8).map(store)) + "barrier.sync 1, 64;"));
    let result = check(&scratch, "--block 2 --json").exits(1).json();
    assert_eq!(result["findings"].as_array().unwrap().len(), 9);

    let text = check(&scratch, "--block 2").says("5 more findings").stderr;
    assert_eq!(text.matches("error[race.unordered]").count(), 3, "{text}");
    assert_eq!(text.matches("error[deadlock.named]").count(), 1, "{text}");
    for line in 8..=16 {
        assert!(text.contains(&format!("k.ptx:{line}:")), "{line}: {text}");
    }
}

#[test]
fn a_site_has_its_inlined_frames() {
    let scratch = kernel(&format!(
        ".loc 1 30 3\n.loc 2 7 5, function_name $L__put, inlined_at 1 30 3\n{STORES_INDEX}"
    ));
    let files = "\n.file 1 \"k.cu\"\n.file 2 \"put.cuh\"\n";
    scratch.write("k.ptx", scratch.read("k.ptx") + files);
    let result = check(&scratch, "--block 2 --json").exits(1).json();
    assert_eq!(
        result["findings"][0]["sites"][0]["stack"],
        json!([{ "file": "put.cuh", "line": 7 }, { "file": "k.cu", "line": 30 }])
    );

    let hangs = "//@ arch: sm_90\nuse txbarrier::{Barrier, BlockBarrier, shared};\n\
                 shared!(static B: BlockBarrier;);\n\
                 fn main() { unsafe { Barrier::setup(&B, 2).arrive_and_wait() } }\n";
    let result = scratch
        .write("k.rs", hangs)
        .run(&["check", "k.rs", "--json"])
        .json();
    let stack = result["findings"][0]["sites"][0]["stack"]
        .as_array()
        .unwrap();
    assert!(
        stack[0]["file"]
            .as_str()
            .unwrap()
            .starts_with("kernels/src/")
    );
    assert_eq!(stack.last(), Some(&json!({ "file": "k.rs", "line": 4 })));
}

#[test]
fn a_deadlock_names_all_its_waiters_in_the_trace_and_the_timeline() {
    let scratch = kernel("barrier.sync 1, 64;");
    check(&scratch, "--block 2 --html k.html")
        .exits(1)
        .says("line 8: threads 0-1 wait");
    let page = scratch.read("k.html");
    assert!(page.contains("<b>threads 0-1</b> wait"), "{page}");
    assert!(
        page.contains(">syncs</span>") && page.contains(">waits</span>"),
        "{page}"
    );
}

#[test]
fn a_history_in_one_block_names_it_once() {
    let scratch = kernel(STORES_INDEX);
    check(&scratch, "--grid 2 --only-blocks 1 --block 2")
        .says("the history, in block 1:")
        .says("line 8: thread 1 writes");
    check(&scratch, "--grid 2 --block 1")
        .says("the history:")
        .says("line 8: thread 0 of block 1 writes");
}

#[test]
fn only_an_mbarrier_has_a_transaction_count_in_the_timeline() {
    for (body, flags, is_mbarrier) in [
        (
            "barrier.cluster.arrive; barrier.cluster.wait;",
            "--grid 4 --cluster 2",
            false,
        ),
        (
            ".shared .b64 full; mbarrier.init.shared.b64 [full], 1;",
            "",
            true,
        ),
    ] {
        let scratch = kernel(body);
        check(&scratch, &format!("{flags} --html k.html")).exits(0);
        let page = scratch.read("k.html");
        assert!(page.contains("<th>pending</th>"), "{page}");
        assert_eq!(page.contains("<th>tx-count</th>"), is_mbarrier, "{page}");
    }
}

#[test]
fn a_site_is_the_innermost_frame_outside_primitives_and_wrappers() {
    let inlined =
        |file, line, at| format!(".loc {file} {line} 1, function_name $L__f, inlined_at {at} 1\n");
    let frames = format!(".loc 1 123 1\n{}", inlined(2, 40, "1 123"));
    let scratch = kernel("");
    for innermost in ["/usr/include/cutlass/arch/barrier.h", "wrappers.cuh"] {
        let body = format!("{frames}{}barrier.sync 1, 64;", inlined(3, 7, "2 40"));
        let files = format!(
            "\n.file 1 \"device_kernel.h\"\n.file 2 \"mainloop.hpp\"\n.file 3 \"{innermost}\"\n"
        );
        scratch.write("k.ptx", kernel(&body).read("k.ptx") + &files);
        let result = check(&scratch, "--block 2 --json")
            .says(":7 < mainloop.hpp:40 < device_kernel.h:123")
            .json();
        assert_eq!(result["findings"][0]["file"], "mainloop.hpp");
    }
}

#[test]
fn a_buffer_takes_its_parameters_name() {
    let scratch = kernel(&format!(".loc 1 2 0\n{STORES_INDEX}"));
    let ptx = scratch.read("k.ptx") + "\n.file 1 \"k.cu\"\n";
    scratch.write("k.ptx", &ptx);
    check(&scratch, "--block 2").says("`word`");
    let numbered = ptx.replace(" word)", " k_param_0)");
    scratch.write("k.ptx", numbered.replace("[word]", "[k_param_0]"));
    check(&scratch, "--block 2").says("`argument0`");
    scratch.write("k.cu", "\n__global__ void tile(unsigned* sums) {");
    check(&scratch, "--block 2").says("`sums`");
    // The file has been edited since.
    scratch.write("k.cu", "\n__global__ void tile(int n, unsigned* sums) {");
    check(&scratch, "--block 2").says("`argument0`");

    let races = "//@ arch: sm_90\n//@ arg: buffer:4\n//@ launch: block=2\n\
                 fn main(out: *mut u32) { unsafe { *out = txbarrier::thread::index() } }\n";
    let ran = scratch.write("k.rs", races).run(&["check", "k.rs"]);
    ran.exits(1).says("`out`");
}

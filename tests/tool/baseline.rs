//! Findings that do not count: those of a baseline, and warnings.

use serde_json::Value;

use crate::support::{Ran, Scratch};

/// Writes `k.cu`, and PTX in which each line that starts with `data` races on a word of its own.
fn compile(scratch: &Scratch, lines: &[&str]) {
    let racing = (1..)
        .zip(lines)
        .filter(|it| it.1.trim().starts_with("data"));
    let store =
        |(line, _): (u32, _)| format!(".loc 1 {line} 1\nst.global.u32 [%rd1+{}], %r1;\n", 4 * line);
    scratch.write("k.cu", lines.join("\n"));
    scratch.write(
        "k.ptx",
        module(&String::from_iter(racing.map(store))) + ".file 1 \"k.cu\"\n",
    );
}

fn module(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 data) {{
         .reg .u32 %r<9>; .reg .u64 %rd<9>; ld.param.u64 %rd1, [data]; mov.u32 %r1, %tid.x;\n{body}\n}}\n"
    )
}

fn check(scratch: &Scratch, flags: &str) -> Ran {
    let command = format!("check k.ptx --block 2 --arg buffer:64 {flags}");
    scratch.run(&Vec::from_iter(command.split_whitespace()))
}

fn lines(findings: &Value) -> Vec<u64> {
    let findings = findings.as_array().unwrap().iter();
    findings.map(|it| it["line"].as_u64().unwrap()).collect()
}

#[test]
fn it_survives_other_edits_and_accepts_nothing_new() {
    let scratch = Scratch::new();
    compile(&scratch, &["data[0] = me;", "data[1] = me;"]);
    check(&scratch, "--write-baseline known.json").exits(0);

    compile(
        &scratch,
        &[
            "int more;",
            "  data[0] = me;  // known",
            "",
            "data[1] = me;",
        ],
    );
    check(&scratch, "--baseline known.json")
        .exits(0)
        .says("the baseline accepts 2 findings")
        .says("not a proof");

    compile(
        &scratch,
        &["data[2] = me;", "data[0] = me;", "data[0] = me;"],
    );
    let result = check(&scratch, "--baseline known.json --json")
        .exits(1)
        .json();
    assert_eq!(lines(&result["findings"]), [1, 3]);
    assert_eq!(lines(&result["accepted"]), [2]);

    check(
        &scratch,
        "--baseline known.json --write-baseline known.json",
    )
    .exits(0);
    compile(&scratch, &["data[1] = me;", "data[2] = me;"]);
    check(&scratch, "--baseline known.json").exits(0);
}

#[test]
fn without_line_information_it_survives_new_register_numbers() {
    let scratch = Scratch::new();
    scratch.write("k.ptx", module("st.global.u32 [%rd1], %r1;"));
    check(&scratch, "--write-baseline known.json").exits(0);
    let renumbered = module("mov.u32 %r2, %r1;\nst.global.u32 [%rd1], %r2;");
    scratch.write("k.ptx", renumbered);
    check(&scratch, "--baseline known.json").exits(0);
    scratch.write("k.ptx", module("st.global.u32 [%rd1+4], %r1;"));
    check(&scratch, "--baseline known.json").exits(1);
}

#[test]
fn an_entry_accepts_the_contested_cases_of_its_rule_and_not_the_reverse() {
    let scratch = Scratch::new();
    let store = "st.global.u32 [%rd1], %r1;";
    let (different, same) = (module(store), module(&format!("mov.u32 %r1, 7;\n{store}")));
    for (listed, found, status) in [(&different, &same, 0), (&same, &different, 1)] {
        scratch.write("k.ptx", listed);
        check(&scratch, &format!("--write-baseline {status}.json")).exits(0);
        scratch.write("k.ptx", found);
        check(&scratch, &format!("--baseline {status}.json")).exits(status);
    }
}

#[test]
fn the_page_has_new_findings_before_accepted_ones() {
    let scratch = Scratch::new();
    compile(&scratch, &["data[0] = me;"]);
    check(&scratch, "--write-baseline known.json").exits(0);
    compile(&scratch, &["data[0] = me;", "data[1] = me;"]);
    check(&scratch, "--baseline known.json --html k.html").exits(1);
    let page = scratch.read("k.html");
    let [new, accepted] = Vec::from_iter(page.split("<figure ").skip(1))[..] else {
        panic!("{page}");
    };
    assert!(new.contains(">race</span> not a proof") && new.contains("<code>data</code>+8"));
    assert!(accepted.contains(">accepted: race</span> not a proof"));
}

#[test]
fn a_bad_baseline_is_refused_and_nothing_is_replaced() {
    let scratch = Scratch::new();
    compile(&scratch, &["data[0] = me;"]);
    check(&scratch, "--baseline absent.json")
        .exits(2)
        .says("absent.json");
    check(&scratch, "--write-baseline k.ptx")
        .exits(2)
        .says("would replace");
    scratch.write("known.json", "{\"format\": 1, \"findings\": [");
    check(
        &scratch,
        "--baseline known.json --write-baseline known.json",
    )
    .exits(2)
    .says("cannot read the baseline known.json");
    assert!(scratch.read("known.json").ends_with('['));
}

#[test]
fn a_contested_finding_can_be_a_warning() {
    let scratch = Scratch::new();
    let body =
        "setp.eq.u32 %p, %r1, 0; @%p ld.global.nc.u32 %r2, [%rd1]; @%p st.global.u32 [%rd1], 1;";
    scratch.write("k.ptx", module(&format!(".reg .pred %p; {body}")));
    check(&scratch, "").exits(1);
    let result = check(&scratch, "--warn contested --json")
        .exits(0)
        .says("warning[race.noncoherent-then-write]")
        .json();
    assert_eq!(result["findings"][0]["counts"], false);
    assert_eq!(
        result["summary"],
        check(&scratch, "--warn contested").stdout
    );
}

/// Line 1 of `k.cu` is a helper. Each line that calls it does what `code` says for that line.
fn compile_calls(scratch: &Scratch, lines: &[&str], code: fn(u32) -> String) {
    let calls = (1..).zip(lines).filter(|it| it.1.starts_with("  help("));
    let call = |(line, _): (u32, _)| {
        format!(
            ".loc 1 {line} 1\n.loc 1 1 1, function_name f, inlined_at 1 {line} 1\n{}\n",
            code(line)
        )
    };
    scratch.write("k.cu", lines.join("\n"));
    let body = String::from_iter(calls.map(call));
    scratch.write("k.ptx", module(&body) + ".file 1 \"k.cu\"\n");
}

#[test]
fn a_new_call_of_a_helper_is_a_new_finding() {
    let race = |line: u32| format!("st.global.u32 [%rd1+{}], %r1;", 4 * line);
    let hang = |line: u32| {
        format!(
            "{{ .reg .pred %p; .reg .u32 %v; setp.ne.u32 %p, %r1, {}; @%p bra ON;
             AGAIN: ld.relaxed.gpu.u32 %v, [%rd1+{}]; setp.eq.u32 %p, %v, 0; @%p bra AGAIN; ON: }}",
            line % 2,
            4 * line
        )
    };
    for code in [race as fn(u32) -> String, hang] {
        let scratch = Scratch::new();
        let lines = [
            "void help(int* at) { work(at); }",
            "  help(a);",
            "  help(b);",
        ];
        compile_calls(&scratch, &lines[..2], code);
        check(&scratch, "--write-baseline known.json").exits(0);
        check(&scratch, "--baseline known.json").exits(0);
        compile_calls(&scratch, &lines, code);
        check(&scratch, "--baseline known.json").exits(1);
    }
}

#[test]
fn it_survives_the_same_line_in_another_kernel() {
    let scratch = Scratch::new();
    let own = ["void own(int* data) {", "  data[0] = me;", "}"];
    compile(&scratch, &own);
    check(&scratch, "--write-baseline known.json").exits(0);
    compile(&scratch, &[&["", "", ""][..], &own].concat());
    let other = ["void other(int* data) {", "  data[0] = me;", "}"];
    scratch.write("k.cu", [other, own].concat().join("\n"));
    check(&scratch, "--baseline known.json").exits(0);
    compile(&scratch, &other);
    check(&scratch, "--baseline known.json").exits(1);
}

#[test]
fn a_block_comment_begins_no_function_and_repeats_no_line() {
    let scratch = Scratch::new();
    compile(&scratch, &["void k() {", "data[0] = me;", "}"]);
    check(&scratch, "--write-baseline known.json").exits(0);
    let source = ["void k() {", "/*", "foo(bar)", "*/", "data[0] = me;", "}"];
    compile(&scratch, &source);
    check(&scratch, "--baseline known.json").exits(0);
    scratch.write("k.cu", source.join("\n").replace("foo(bar)", source[4]));
    check(&scratch, "--baseline known.json").exits(0);
}

/// Two laps of two calls of a helper, as nvcc unrolls them. The grid picks a store that races.
#[test]
fn calls_in_a_later_lap_are_told_apart() {
    let scratch = Scratch::new();
    let store = |index: u32| {
        format!(
            ".loc 1 1 1, function_name f, inlined_at 1 2 1\nsetp.eq.u32 %p, %r2, {index};\n@%p st.relaxed.cta.global.u32 [%rd1], %r1;\n"
        )
    };
    let call = |line: u32| {
        format!(".loc 1 {line} 1\n.loc 1 2 1, function_name g, inlined_at 1 {line} 1\n")
    };
    let source = [
        "void f() { *p = me; }",
        "void g() { f(); }",
        "g(a);",
        "g(b);",
    ];
    scratch.write("k.cu", source.join("\n"));
    let laps = [call(3), store(0), call(4), store(1), store(2), store(3)].concat();
    let body = format!(".reg .pred %p; mov.u32 %r2, %nctaid.y;\n{laps}");
    scratch.write("k.ptx", module(&body) + ".file 1 \"k.cu\"\n");
    check(&scratch, "--grid 1,2 --write-baseline known.json").exits(0);
    check(&scratch, "--grid 1,2 --baseline known.json").exits(0);
    check(&scratch, "--grid 1,3 --baseline known.json").exits(1);
}

#[test]
fn a_division_in_python_is_no_comment() {
    let scratch = Scratch::new();
    let store = ".loc 1 1 1\nst.global.u32 [%rd1], %r1;";
    scratch.write("k.ptx", module(store) + ".file 1 \"k.py\"\n");
    scratch.write("k.py", "store(y + i // 2)");
    check(&scratch, "--write-baseline known.json").exits(0);
    scratch.write("k.py", "store(y + i // 2)  #known");
    check(&scratch, "--baseline known.json").exits(0);
    scratch.write("k.py", "store(y + i // 64)");
    check(&scratch, "--baseline known.json").exits(1);
}

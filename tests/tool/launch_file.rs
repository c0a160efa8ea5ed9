//! `txbarrier check` of a launch file.

use serde_json::{Value, json};

use crate::support::Scratch;

/// Each thread stores its index in the one word.
const PTX: &str = ".version 8.0
.target sm_90
.address_size 64
.entry store(.param .u64 out, .param .u32 first) {
.reg .u64 %out; .reg .u32 %t, %first;
ld.param.u64 %out, [out]; ld.param.u32 %first, [first]; mov.u32 %t, %tid.x; add.u32 %t, %t, %first;
st.global.u32 [%out], %t;
}";

fn with_file(change: impl FnOnce(&mut Value)) -> Scratch {
    let mut file = json!({
        "version": 1,
        "ptx": PTX,
        "block": [2],
        "parameters": [{"pointer": {"buffer": "out", "offset": 4}}, {"hex": "61626364"}],
        "memory": [{"name": "out", "len": 12, "unwritten": [[0, 12]]}],
    });
    change(&mut file);
    let scratch = Scratch::new();
    scratch.write("k.launch", format!("{file:#}").replace('\n', "\r\n"));
    scratch
}

#[test]
fn a_file_needs_no_flag_and_flags_override_it() {
    let scratch = with_file(|_| ());
    let ran = scratch.run(&["check", "k.launch"]).exits(1);
    ran.says("`out`+4").says("k.launch#ptx:7");
    let flags = ["--block", "1", "--memory-out", "out.json"];
    (scratch.run(&[&["check", "k.launch"][..], &flags].concat())).exits(0);
    let results: Value = serde_json::from_str(&scratch.read("out.json")).unwrap();
    assert_eq!(results["completed"], true);
    assert_eq!(results["memory"][0]["data"], "AAAAAGFiY2Q=");
    assert_eq!(results["memory"][0]["unwritten"], json!([[0, 4], [8, 12]]));
}

#[test]
fn its_options_hold_unless_a_flag_is_given() {
    let scratch = with_file(|file| {
        (file["block"], file["shared_bytes"]) = (json!([1]), json!(200 << 10));
        file["options"] = json!({"arch": "sm_80", "allow": ["ub.unwritten"]});
    });
    let refused = scratch.run(&["check", "k.launch"]).exits(2);
    refused.says("the limit is 166912");
    for card in ["sm_90", "sm_100"] {
        let ran = scratch.run(&["check", "k.launch", "--arch", card]);
        ran.exits(0).says("`ub.unwritten` is allowed");
    }
}

#[test]
fn a_newer_or_damaged_file_and_a_wrong_flag_are_refused() {
    let newer = with_file(|file| *file = json!({"version": 2, "launches": []}));
    let ran = newer.run(&["check", "k.launch"]).exits(2);
    ran.says("k.launch").says("it has version 2");
    let damaged = with_file(|file| file["grid"] = json!([1, 1, 1, 1]));
    let ran = damaged.run(&["check", "k.launch"]).exits(2);
    ran.says("a shape has one to three sizes at line");
    let scratch = with_file(|_| ());
    for (flags, words) in [
        (["--arg", "u32:1"], "leave out"),
        (["--on", "gpu"], "on the machine only"),
        (["--memory-out", "k.launch"], "would replace"),
    ] {
        let ran = scratch.run(&[&["check", "k.launch"][..], &flags].concat());
        ran.exits(2).says(words);
    }
}

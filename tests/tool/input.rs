//! The arguments and the files of PTX that `txbarrier check` takes.

use crate::support::Scratch;

const NUMBERS: &str = "\
//@ arch: sm_90
fn main(a: u8, b: i8, c: u16, d: i16, e: i32, f: i64, g: f64) {
    assert!((a, b, c, d) == (255, -128, 0xbeef, -2));
    assert!((e, f, g) == (-16, i64::MIN, 0.1));
}
";

#[test]
fn numbers_of_every_size_and_sign_arrive_whole() {
    let scratch = Scratch::new();
    scratch.write("k.rs", NUMBERS);
    let check = |values: &str| {
        let flags = values.split(' ').flat_map(|value| ["--arg", value]);
        scratch.run(&Vec::from_iter(["check", "k.rs"].into_iter().chain(flags)))
    };
    let right = "u8:255 i8:-128 u16:0xbeef i16:-2 i32:-0x10 i64:-9223372036854775808 f64:0.1";
    check(right).exits(0);
    check(&right.replace("i16:-2", "i16:2")).exits(1);
    for (value, words) in [
        ("u8:256", "an unsigned 8-bit"),
        ("i8:128", "a signed 8-bit"),
        ("u16:-1", "an unsigned 16-bit"),
        ("i32:1.5", "a signed 32-bit"),
        ("f32:1e39", "too large for 32 bits"),
        ("f64:one", "not a number"),
    ] {
        check(value).exits(2).says(words);
    }
}

#[test]
fn bytes_arrive_as_an_array_or_as_any_type_of_their_size() {
    let example = "//@ arch: sm_90\n//@ arg: bytes:010203\n//@ arg: bytes:0400\n\
                   fn main(a: [u8; 3], b: u16) { assert!((a[0], a[2], b) == (1, 3, 4)) }";
    let scratch = Scratch::new();
    scratch
        .write("k.rs", example)
        .run(&["check", "k.rs"])
        .exits(0);
}

/// Seven lines, with the kernel's one instruction on the sixth.
fn module(target: &str, kernel: &str, instruction: &str) -> String {
    format!(
        ".version 8.0\n.target {target}\n.address_size 64\n\
         .visible .entry {kernel}()\n{{\n{instruction};\n}}\n"
    )
}

/// Nine lines of the kind that cuobjdump puts before each module.
fn header(kind: &str) -> String {
    format!(
        "\nFatbin {kind} code:\n================\narch = sm_80\ncode version = [8,0]\n\
         host = linux\ncompile_size = 64bit\nptxasOptions = \n\n"
    )
}

fn check(text: impl AsRef<[u8]>, flags: &[&str]) -> crate::support::Ran {
    let scratch = Scratch::new();
    scratch.write("k.ptx", text);
    scratch.run(&[&["check", "k.ptx"], flags].concat())
}

#[test]
fn a_dump_is_read_and_its_lines_keep_their_numbers() {
    let dump = header("ptx") + &module("sm_80", "k", "trap") + &header("elf");
    check(&dump, &[]).exits(1).says("k.ptx:15:");
    check(header("elf"), &[]).exits(2).says("found no PTX");
}

#[test]
fn one_of_several_modules_is_chosen_by_kernel_or_by_number() {
    let modules = [
        module("sm_80", "_Z5scalev", "ret"),
        module("sm_90", "_Z5scalev", "trap"),
        module("sm_90", "_ZN2ns3sumEv", "ret"),
    ];
    let separator = format!("\nmember libk.a:k.o:\n{}", header("ptx"));
    for file in [modules.concat(), modules.join(&separator)] {
        check(&file, &[])
            .exits(2)
            .says("`--module N` or `--kernel NAME`")
            .says("1: sm_80, at line 1: _Z5scalev");
        check(&file, &["--kernel", "ns::sum"]).exits(0);
        check(&file, &["--kernel", "scale"])
            .exits(2)
            .says("is in several modules");
        check(&file, &["--kernel", "gone"])
            .exits(2)
            .says("3: sm_90");
        check(&file, &["--module", "1"]).exits(0);
        check(&file, &["--module", "2"]).exits(1);
        check(&file, &["--module", "4"])
            .exits(2)
            .says("no module 4");
    }
    check(format!("/*\n{}*/\n{}", modules[1], modules[0]), &[]).exits(0);
}

#[test]
fn ptx_as_it_is_saved_is_read_or_its_encoding_is_named() {
    let ptx = format!("// A comment.\n{}", module("sm_80", "k", "trap"));
    // NVRTC's text ends with a zero.
    for saved in [ptx.replace('\n', "\r"), format!("{ptx}\0")] {
        check(saved, &[]).exits(1).says("k.ptx:7:");
    }
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [utf16(&ptx), utf16(&format!("\u{feff}{ptx}"))] {
        check(saved, &[]).exits(2).says("save the file as UTF-8");
    }
    check([ptx.as_bytes(), b"// \xe9\n"].concat(), &[])
        .exits(2)
        .says("k.ptx:9 is not UTF-8");
}

#[test]
fn a_number_of_the_other_kind_gets_a_warning_where_the_ptx_shows_it() {
    let scratch = Scratch::new();
    for (declared, argument, warns) in [
        ("u32", "f32:1", true),
        ("f32", "i32:2", true),
        ("f64", "u64:2", true),
        ("f32", "f32:1", false),
        ("f32", "u32:0", false),
        ("f32", "bytes:01000000", false),
        ("b32", "f32:1", false),
    ] {
        let entry = format!(".entry k(.param .{declared} p) {{ ret; }}");
        scratch.write(
            "k.ptx",
            format!(".version 8.0 .target sm_90 .address_size 64 {entry}"),
        );
        let ran = scratch.run(&["check", "k.ptx", "--arg", argument]).exits(0);
        assert_eq!(
            ran.stderr.contains("declares parameter 0"),
            warns,
            "{argument}"
        );
    }
}

#[test]
fn a_tensor_map_may_name_its_swizzle() {
    let scratch = Scratch::new();
    let ptx = ".version 8.0 .target sm_90 .address_size 64 .entry k(.param .u64 p) { ret; }";
    scratch.write("k.ptx", ptx);
    let check = |swizzle| {
        let argument = format!("tensormap:2:512x64:64x64:{swizzle}");
        scratch.run(&["check", "k.ptx", "--arg", &argument])
    };
    check("128").exits(0);
    check("64")
        .exits(2)
        .says("no longer than the swizzle's span");
    check("48").exits(2).says("32, 64 or 128");
}

//! The cache saves time, and whatever becomes of it changes no verdict.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Ran, Scratch, example};

/// A book of these examples, for one target.
fn write_book(book: &Scratch, bodies: &[&str]) {
    let examples = bodies
        .iter()
        .map(|body| example("a", &format!("//@ arch: sm_90\n{body}")));
    let chapter = format!("r[a]\nText.\n\n{}", String::from_iter(examples));
    book.write("src/a.md", chapter);
}

fn empty_book() -> Scratch {
    Scratch::book(&[("a.md", "")])
}

/// One that should pass, and one that should fail because it compiles. No run has cached them.
fn write_fresh_pair(book: &Scratch) {
    let body = format!(
        "assert_eq!(txbarrier::thread::index(), 0); // {}",
        fastrand::u64(..)
    );
    write_book(book, &[&body, &format!("//@ expect: compile-fail\n{body}")]);
}

#[track_caller]
fn judges_the_pair(book: &Scratch, cache: &Path) -> Ran {
    let ran = Ran::of(
        book.command(&["test", "--json"])
            .env("TXBARRIER_CACHE", cache),
    )
    .exits(1);
    let examples = &ran.json()["examples"];
    assert_eq!(
        [&examples[0]["status"], &examples[1]["status"]],
        ["passed", "failed"]
    );
    ran.says("should not compile, but it does")
}

fn libraries(cache: &Path) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(cache.join("libraries")).into_iter();
    let paths = files.map(|file| file.unwrap().into_path());
    let libraries = Vec::from_iter(paths.filter(|path| path.extension() == Some("rlib".as_ref())));
    assert!(!libraries.is_empty());
    libraries
}

#[test]
fn damaged_libraries_are_built_again() {
    let book = empty_book();
    let cache = book.private_cache();
    write_fresh_pair(&book);
    judges_the_pair(&book, &cache);
    let damages: [fn(&Path); 3] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::write(file, vec![0; fs::read(file).unwrap().len()]).unwrap(),
        |file| {
            let modified = fs::metadata(file).unwrap().modified().unwrap();
            let mut bytes = fs::read(file).unwrap();
            bytes[200..1000].fill(0);
            fs::write(file, bytes).unwrap();
            fs::File::open(file)
                .unwrap()
                .set_modified(modified)
                .unwrap();
        },
    ];
    for damage in damages {
        libraries(&cache).iter().for_each(|file| damage(file));
        write_fresh_pair(&book);
        judges_the_pair(&book, &cache);
    }
}

/// Permissions do not stop root, but a file where a folder belongs stops everyone.
#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let book = empty_book();
    let cache = book.private_cache();
    for shelf in ["builds", "libraries", "verdicts"] {
        fs::write(cache.join(shelf), "").unwrap();
    }
    write_fresh_pair(&book);
    let ran = judges_the_pair(&book, &cache);
    assert_eq!(ran.stderr.matches("Not caching").count(), 1);
}

fn statuses(result: &Value) -> Vec<&str> {
    let examples = result["examples"].as_array().unwrap().iter();
    examples.map(|e| e["status"].as_str().unwrap()).collect()
}

#[test]
fn an_example_is_compiled_again_when_what_it_reads_changes() {
    let book = empty_book();
    let [value, module] = ["the value.rs", "module.rs"].map(|name| book.path(name));
    write_book(
        &book,
        &[
            &format!("assert_eq!(include!({value:?}), 1);"),
            &format!("assert!(include_str!({value:?}) == \"1\");"),
            &format!("assert!(include_bytes!({value:?})[0] == b'1');"),
            &format!("#[path = {module:?}] mod m;\nassert_eq!(m::N, 1);"),
            &format!(
                "assert!(env!(\"VALUE\") == \"1\"); // {}",
                fastrand::u64(..)
            ),
        ],
    );
    let run = |value: Option<&str>| {
        let mut test = book.command(&["test", "--json"]);
        test.env_remove("VALUE");
        if let Some(value) = value {
            book.write("the value.rs", value)
                .write("module.rs", format!("pub const N: u32 = {value};\r\n"));
            test.env("VALUE", value);
        }
        Ran::of(&mut test).json()
    };
    assert_eq!(statuses(&run(None)), ["failed"; 5]);
    assert_eq!(statuses(&run(Some("1"))), ["passed"; 5]);
    assert_eq!(run(Some("1"))["compilations"], 0);
    assert_eq!(statuses(&run(Some("2"))), ["failed"; 5]);
}

#[test]
fn an_input_is_followed_through_links() {
    let book = empty_book();
    for (name, value) in [
        ("v.rs", "1"),
        ("a/v.rs", "1"),
        ("b/v.rs", "1"),
        ("a/sub/x", ""),
        ("b/sub/x", ""),
    ] {
        book.write(name, value);
    }
    let link = |target| std::os::unix::fs::symlink(target, book.path("link")).unwrap();
    link("a/sub");
    let path = book.path("link/../v.rs");
    write_book(&book, &[&format!("assert_eq!(include!({path:?}), 1);")]);
    book.run(&["test"]).exits(0);
    book.write("a/v.rs", "2").run(&["test"]).exits(1);
    fs::remove_file(book.path("link")).unwrap();
    link("b/sub");
    book.run(&["test"]).exits(0);
}

#[test]
fn another_rust_is_asked_for_by_name_and_gets_nothing_that_the_pinned_one_built() {
    let book = empty_book();
    write_book(&book, &["assert_eq!(txbarrier::thread::index(), 0);"]);
    book.run(&["test"]).exits(0);
    let without_rust = || {
        let mut test = book.command(&["test"]);
        test.env("PATH", book.path("bin"));
        test
    };
    Ran::of(&mut without_rust()).exits(0);

    // It claims to be the release that rustup was asked for.
    let home = book.path("");
    let rustc = format!(
        "#!/bin/sh\n[ $1 = --version ] && echo rustc $TXBARRIER_RUST || \
         {{ [ $RUSTUP_TOOLCHAIN = $TXBARRIER_RUST ] && echo '{}'; }}\n",
        home.display()
    );
    book.write("bin/rustc", rustc);
    fs::set_permissions(book.path("bin/rustc"), fs::Permissions::from_mode(0o755)).unwrap();
    Ran::of(without_rust().env("TXBARRIER_RUST", "1.80.0"))
        .exits(2)
        .says("needs Rust 1.95 or 1.96")
        .says("found rustc 1.80.0");
}

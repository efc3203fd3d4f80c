use remit_core::consent::Matter::{self, Config, Dependencies};

use super::*;

const PACKAGE: &str = r#"{"name":"shop","version":"1.0.0","scripts":{"test":"jest"},"exports":{"a":"x","b":"y"},"dependencies":{"pad":"^1.0.0"}}"#;
const PACKAGE_LOCK: &str = r#"{"name":"shop","version":"1.0.0","lockfileVersion":3,"packages":{
    "":{"name":"shop","version":"1.0.0","dependencies":{"pad":"^1.0.0"}},
    "node_modules/pad":{"version":"1.2.0","resolved":"https://registry.test/pad/-/pad-1.2.0.tgz","integrity":"sha512-a"}}}"#;
const CRATE: &str = "[package]\nname = \"shop\"\nversion = \"1.0.0\"\n[dependencies]\npad = \"1.1\"\nown = { path = \"own\", version = \"1.0.0\" }\n";
const CRATE_LOCK: &str = "version = 4\n[[package]]\nname = \"shop\"\nversion = \"1.0.0\"\ndependencies = [\"own\", \"pad\"]\n\
    [[package]]\nname = \"pad\"\nversion = \"1.2.0\"\nsource = \"sparse+https://registry.test/\"\nchecksum = \"aa\"\n";
const PYPROJECT: &str = "[project]\nname = \"shop\"\nversion = \"1.0.0\"\ndependencies = [\"pad >= 1.1\"]\n";
const UV_LOCK: &str = "[[package]]\nname = \"shop\"\nversion = \"1.0.0\"\nsource = { editable = \".\" }\n\
    [[package]]\nname = \"pad\"\nversion = \"1.2.0\"\nsource = { registry = \"https://registry.test/simple\" }\n\
    wheels = [{ url = \"https://files.test/ab/pad-1.2.0-py3-none-any.whl\" }]\n";
const POM: &str = "<project><version>1.0.0</version><dependencies><dependency><groupId>g</groupId><artifactId>pad</artifactId><version>2</version></dependency></dependencies></project>";
const GO_MOD: &str = "module shop\n\ngo 1.21\n\nrequire (\n\tpad.test/pad v1.2.0 // indirect\n)\n";
const YARN_LOCK: &str =
    "pad@^1.0.0:\n  version \"1.2.0\"\n  resolved \"https://registry.test/pad/-/pad-1.2.0.tgz#aa\"\n";
const GEM_LOCK: &str = "PATH\n  remote: .\n  specs:\n    shop (1.0.0)\n\nGEM\n  remote: https://registry.test/\n  specs:\n    pad (1.2.0)\n";

/// The matters that replacing `old` with `new` in a file raises.
fn matters(path: &str, text: &str, old: &str, new: &str) -> Vec<Matter> {
    assert!(text.contains(old), "{path} has no {old}");
    let format = Format::of(path).unwrap();
    let [before, after] = [text, &text.replace(old, new)].map(|text| format.read(text.as_bytes()).unwrap());
    let found: BTreeSet<_> = format.differences(&before, &after, &[]).iter().map(|(cause, _)| cause.matter()).collect();
    found.into_iter().collect()
}

#[test]
fn a_version_bump_and_a_description_raise_nothing() {
    for (path, text) in [
        ("Cargo.toml", CRATE),
        ("Cargo.lock", CRATE_LOCK),
        ("pyproject.toml", PYPROJECT),
        ("uv.lock", UV_LOCK),
        ("pom.xml", POM),
        ("Gemfile.lock", GEM_LOCK),
        ("setup.py", "setup(\n    version='1.0.0',\n)\n"),
        ("setup.cfg", "[metadata]\nversion = 1.0.0\n"),
        ("build.gradle", "version = '1.0.0'\n"),
        ("CMakeLists.txt", "project(shop VERSION 1.0.0 LANGUAGES C)\n"),
    ] {
        assert_eq!(matters(path, text, "1.0.0", "1.1.0"), [], "{path}");
    }
    assert_eq!(matters("package-lock.json", PACKAGE_LOCK, r#""version":"1.0.0""#, r#""version":"2.0.0""#), []);
    assert_eq!(
        matters("a/package.json", PACKAGE, r#""version":"1.0.0""#, "\r\n\"keywords\": [\"x\"], \"version\": \"2.0.0\""),
        []
    );
    assert_eq!(
        matters("pyproject.toml", PYPROJECT, "[project]", "\u{feff}# A remark\n[project]\nurls.Home = \"x\""),
        []
    );
}

#[test]
fn an_ordinary_dependency_raises_only_dependencies() {
    for (path, text, old, new) in [
        ("package.json", PACKAGE, r#""^1.0.0""#, r#"">=1 <3 || 4.x","@scope/b":"latest""#),
        ("package.json", PACKAGE, r#""name":"shop""#, r#""name":"shop","devDependencies":{"b":"1"}"#),
        ("package-lock.json", PACKAGE_LOCK, "1.2.0", "1.3.0"),
        ("yarn.lock", YARN_LOCK, "1.2.0", "1.3.0"),
        ("Cargo.toml", CRATE, "\"1.1\"", "{ version = \"2\", features = [\"x\"] }"),
        ("Cargo.toml", CRATE, "[dependencies]", "[target.'cfg(unix)'.dev-dependencies]\nb = \"1\"\n[dependencies]"),
        ("Cargo.lock", CRATE_LOCK, "1.2.0", "1.3.0"),
        ("pyproject.toml", PYPROJECT, "1.1\"", "1.1\", \"B_c[x]~=2; python_version < '3.12'\""),
        ("uv.lock", UV_LOCK, "1.2.0", "1.3.0"),
        ("requirements/test.txt", "pad==1\n", "1", "2 \\\n  --hash=sha256:aa --hash=sha256:bb  # via x"),
        ("pom.xml", POM, ">2<", ">3<"),
        ("go.mod", GO_MOD, "v1.2.0", "v1.3.0"),
        ("Gemfile", "source 'x'\ngem 'pad', '~> 1.0'\n", "1.0'", "2.0'\ngem \"b\""),
        ("Gemfile.lock", GEM_LOCK, "1.2.0", "1.3.0"),
    ] {
        assert_eq!(matters(path, text, old, new), [Dependencies], "{path}: {new}");
    }
}

#[test]
fn an_unusual_source_or_a_setting_raises_config() {
    let sources =
        ["file:../x", "..", "git+ssh://h/x", "user/repo", "https://h/x.tgz", "npm:other@1", "x.tgz", "link:x"];
    let mut cases: Vec<_> = sources.iter().map(|source| ("package.json", PACKAGE, "^1.0.0", *source)).collect();
    cases.extend([
        ("package.json", PACKAGE, "jest", "true"),
        ("package.json", PACKAGE, r#""a":"x","b":"y""#, r#""b":"y","a":"x""#),
        ("package.json", PACKAGE, r#""name":"shop""#, r#""name":"shop","overrides":{"pad":"1"}"#),
        ("package.json", PACKAGE, r#""scripts":{"test":"jest"}"#, r#""scripts.test":"jest""#),
        ("package-lock.json", PACKAGE_LOCK, "registry.test", "other.test"),
        ("package-lock.json", PACKAGE_LOCK, "pad/-/pad", "other/-/other"),
        ("package-lock.json", PACKAGE_LOCK, "pad/-/pad", "@other/pad/-/pad"),
        ("package-lock.json", PACKAGE_LOCK, "pad/-/pad", "pad/1.2.0/../../other/-/other"),
        ("package-lock.json", PACKAGE_LOCK, "sha512-a", "sha512-b"),
        ("yarn.lock", YARN_LOCK, "pad/-/pad", "other/-/other"),
        ("Cargo.toml", CRATE, "\"1.1\"", "{ git = \"https://h/x\" }"),
        ("Cargo.toml", CRATE, "\"1.1\"", "{ version = \"1.1\", package = \"other\" }"),
        ("Cargo.toml", CRATE, "path = \"own\"", "path = \"other\""),
        ("Cargo.toml", CRATE, "[dependencies]", "[patch.crates-io]\npad = { path = \"x\" }\n[dependencies]"),
        ("Cargo.toml", CRATE, "[dependencies]", "autotests = false\n[dependencies]"),
        ("Cargo.lock", CRATE_LOCK, "sparse+https://registry.test/", "git+https://registry.test/x"),
        ("pyproject.toml", PYPROJECT, ">= 1.1", "@ file:///x"),
        ("pyproject.toml", PYPROJECT, "[project]", "[tool.pytest.ini_options]\n[project]"),
        ("pyproject.toml", PYPROJECT, "[project]", "[tool.uv.sources]\npad = { path = \"x\" }\n[project]"),
        ("uv.lock", UV_LOCK, "ab/pad-", "ab/other-"),
        ("requirements.txt", "pad==1\n", "\n", "\n--index-url https://h\n"),
        ("requirements.txt", "pad==1\n", "\n", "\nother-1.0-py3-none-any.whl\n"),
        ("pom.xml", POM, "</dependency>", "<systemPath>/x</systemPath></dependency>"),
        ("pom.xml", POM, "</project>", "<properties><skipTests>true</skipTests></properties></project>"),
        ("go.mod", GO_MOD, "go 1.21", "go 1.21\nreplace pad.test/pad => ./x"),
        ("Gemfile", "gem 'pad'\n", "'pad'", "'pad'\ngem 'b', path: 'x'"),
        ("setup.py", "setup(\n    version='1',\n)\n", "'1'", "__import__('os').system('x')"),
        ("setup.cfg", "version = 1\n", "1", "attr: x.y"),
    ]);
    for (path, text, old, new) in cases {
        assert_eq!(matters(path, text, old, new), [Config], "{path}: {new}");
    }
    assert!(matters("Gemfile.lock", GEM_LOCK, "registry.test", "other.test").contains(&Config));
    assert!(matters("pnpm-lock.yaml", "resolution: {integrity: a}", "a}", "a, tarball: x}").contains(&Config));
}

#[test]
fn a_repeated_key_or_broken_syntax_is_an_error() {
    let error = |path: &str, text: &str| Format::of(path).unwrap().read(text.as_bytes()).err().unwrap();
    assert!(error("package.json", r#"{"scripts":{"test":"a","t\u0065st":"b"}}"#).contains("repeats the key `test`"));
    assert!(error("Cargo.toml", "[package]\nname = \"a\"\nname = \"b\"").contains("duplicate key"));
    assert!(error("package.json", &"[".repeat(10_000)).contains("recursion limit"));
    assert!(error("package.json", r#"{"dependencies":[]}"#).contains("not a table"));
}

#[test]
fn a_lock_file_is_stale_only_if_it_misses_what_the_change_did() {
    let uv_with_b = format!("{UV_LOCK}[[package]]\nname = \"b-c\"\n");
    let crate_with_b = CRATE_LOCK.replace("\"own\",", "\"b\",") + "[[package]]\nname = \"b\"\nversion = \"2.1.0\"\n";
    for (manifest, text, old, new, lock, lock_text, is_stale) in [
        ("package.json", PACKAGE, r#""pad""#, r#""b":"1","pad""#, "package-lock.json", PACKAGE_LOCK, true),
        ("package.json", PACKAGE, "^1.0.0", "^1.1.0", "package-lock.json", PACKAGE_LOCK, true),
        (
            "package.json",
            PACKAGE,
            "^1.0.0",
            "^1.1.0",
            "package-lock.json",
            &PACKAGE_LOCK.replace("^1.0.0", "^1.1.0"),
            false,
        ),
        ("package.json", PACKAGE, r#""pad":"^1.0.0""#, "", "package-lock.json", PACKAGE_LOCK, true),
        ("package.json", PACKAGE, "^1.0.0", "^1.1.0", "yarn.lock", YARN_LOCK, true),
        ("package.json", PACKAGE, "dependencies", "devDependencies", "yarn.lock", YARN_LOCK, false),
        ("Cargo.toml", CRATE, "\"1.1\"", "\"1.2\"", "Cargo.lock", CRATE_LOCK, false),
        ("Cargo.toml", CRATE, "\"1.1\"", "\"2\"", "Cargo.lock", CRATE_LOCK, true),
        ("Cargo.toml", CRATE, "pad = \"1.1\"", "", "Cargo.lock", CRATE_LOCK, true),
        ("Cargo.toml", CRATE, "pad =", "b = \"2\"\npad =", "Cargo.lock", CRATE_LOCK, true),
        ("Cargo.toml", CRATE, "pad =", "b = \"2\"\npad =", "Cargo.lock", &crate_with_b, false),
        ("pyproject.toml", PYPROJECT, "1.1\"", "1.1\", \"B_c\"", "uv.lock", UV_LOCK, true),
        ("pyproject.toml", PYPROJECT, "1.1\"", "1.1\", \"B_c\"", "uv.lock", &uv_with_b, false),
        (
            "pyproject.toml",
            PYPROJECT,
            "[project]",
            "[build-system]\nrequires = [\"b\"]\n[project]",
            "uv.lock",
            UV_LOCK,
            false,
        ),
        ("go.mod", GO_MOD, "v1.2.0", "v1.3.0", "go.sum", "pad.test/pad v1.2.0/go.mod h1:a\n", true),
    ] {
        let format = Format::of(manifest).unwrap();
        let [before, after] = [text, &text.replace(old, new)].map(|text| format.read(text.as_bytes()).unwrap());
        let change = ManifestChange { old: &before, new: &after, folder: "", own_packages: &[] };
        assert_eq!(change.leaves_stale(lock, lock_text, lock_text == uv_with_b), is_stale, "{lock}: {new}");
        assert!(!ManifestChange { folder: "examples/other", ..change }.leaves_stale(
            "package-lock.json",
            PACKAGE_LOCK,
            false
        ));
    }
}

#[test]
fn a_comment_cannot_hide_a_requirement() {
    assert_eq!(matters("requirements.txt", "pad==1\n", "\n", "\n# note \\\nextra==1\n"), [Dependencies]);
    assert_eq!(matters("requirements.txt", "pad==1\n", "\n", "\n# note\n"), []);
    for text in ["# note\x0cextra==1\n", "# note\u{2028}extra==1\n", "# coding: utf-7\n"] {
        assert!(Format::of("requirements.txt").unwrap().read(text.as_bytes()).is_err(), "{text:?}");
    }
}

#[test]
fn a_gem_that_moves_into_a_git_block_has_a_new_source() {
    let block = "git \"https://git.test/x\" do\n";
    let gemfile = format!("gem \"pad\"\n{block}end\n");
    assert_eq!(
        matters("Gemfile", &gemfile, &format!("gem \"pad\"\n{block}"), &format!("{block}gem \"pad\"\n")),
        [Config]
    );
}

#[test]
fn pinning_a_dependency_to_its_locked_version_leaves_the_lock_file_good() {
    let read = |text: &str| Format::of("package.json").unwrap().read(text.as_bytes()).unwrap();
    for (pin, is_stale) in [("1.2.0", false), ("1.3.0", true)] {
        let (old, new) = (read(PACKAGE), read(&PACKAGE.replace("^1.0.0", pin)));
        let change = ManifestChange { old: &old, new: &new, folder: "", own_packages: &[] };
        assert_eq!(change.leaves_stale("package-lock.json", PACKAGE_LOCK, false), is_stale, "{pin}");
    }
}

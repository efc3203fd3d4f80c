//! Each known runner, with no settings: judged test by test, run again narrowly, and named where it hangs.
//!
//! Every sample has `double`, which is right, and `triple`, which is wrong, and a test that is skipped. The test
//! of `double` adds a line to the file that `COUNTER` names.

use crate::harness::*;

struct Sample {
    files: Vec<(&'static str, &'static str)>,
    /// `None` leaves it to the guess.
    command: Option<&'static str>,
    /// The file that has `* 2` and `* 4`.
    source: &'static str,
    /// What makes `triple` never end, in the place of `* 4`.
    endless: &'static str,
    doubles: &'static str,
    triples: &'static str,
    /// What is named when it hangs, where that is not the test itself.
    hangs: Option<&'static str>,
}

impl Sample {
    fn world(&self) -> World {
        let world = World::new(&[&self.files[..], &[(".gitignore", "node_modules\n")]].concat());
        if self.files.iter().any(|(_, text)| text.contains("devDependencies")) {
            let installed = target().join("tools/runners/node_modules");
            succeed(world.program("sh").args(["-c", "cp -al \"$0\" . || cp -a \"$0\" ."]).arg(installed));
        }
        world
    }

    fn team(&self, edits: &[(&str, &str)], kind: &str) -> Value {
        let edits = edits.iter().map(|(old, new)| json!(["replace", self.source, old, new])).collect();
        let mut team = checked_by(self.command.unwrap_or_default(), edits).with("sandbox.kind", kind);
        if self.command.is_none() {
            team.as_object_mut().unwrap().remove("checks");
        }
        team
    }

    fn is_judged_test_by_test(&self, kind: &str) {
        let world = self.world();
        let result = world.run(&self.team(&[("* 4", "* 3")], kind)).exits(0).json();
        let counts = json!([{ "name": "tests", "by_test": true, "passed": 2, "failed": 0, "skipped": 1, "flaky": [] }]);
        assert_eq!(
            json!([result["checks"], result["turned_green"], result["unopened"]]),
            json!([counts, [self.triples], []])
        );
    }

    fn stops_a_break_and_runs_only_it_again(&self) {
        let world = self.world();
        let counter = world.save("counter", "");
        let team = self.team(&[("* 2", "* 5"), ("* 4", "* 3")], "none").with("sandbox.env.COUNTER", counter.as_str());
        world.run(&team).exits(1);
        assert_has(world.refusals(), &format!("these no longer pass: `{}`", self.doubles));
        // Once in each of two whole runs, and then only while it is itself in question.
        let tallies: Vec<_> = world.records("repeated").iter().map(|record| record["tests"].clone()).collect();
        let most = |test: &str, key: &str| tallies.iter().filter_map(|tests| tests[test][key].as_u64()).max().unwrap();
        assert!(most(self.triples, "failed") >= 4 && most(self.triples, "passed") >= 2, "{tallies:?}");
        let runs = std::fs::read_to_string(counter).unwrap().lines().count() as u64;
        assert_eq!(runs, most(self.doubles, "passed") + most(self.doubles, "failed"));
    }

    fn runs_only_a_test_with_a_shortened_name_again(&self) {
        self.runs_only_this_test_again(&format!("triples{}", "_and_so_on".repeat(60)));
    }

    /// Gives the test of `triple` another name.
    fn runs_only_this_test_again(&self, name: &str) {
        let files = self.files.iter().map(|(path, text)| (*path, &*text.replace("triples", name).leak()));
        let world = Self { files: files.collect(), ..*self }.world();
        let counter = world.save("counter", "");
        world.run(&self.team(&[("* 4", "* 3")], "none").with("sandbox.env.COUNTER", counter.as_str())).exits(0);
        // The other test ran once before the change, and once after it.
        assert_eq!(std::fs::read_to_string(counter).unwrap().lines().count(), 2);
    }

    fn names_what_hangs(&self, timeout: &str) {
        let world = self.world();
        world.spoil(self.source, "* 4", self.endless);
        let mut team = self.team(&[(self.endless, "* 3")], "none");
        let command = self.command.map_or_else(|| guessed(&world), str::to_owned);
        team["checks"] = json!({ "tests": { "command": command, "timeout": timeout, "retries": 0 } });
        let name = self.hangs.unwrap_or(self.triples);
        world.run(&team).exits(0).says(&format!("`{name}` hangs on the base"));
    }

    fn works(&self, kind: &str, timeout: &str) {
        self.is_judged_test_by_test(kind);
        self.stops_a_break_and_runs_only_it_again();
        self.names_what_hangs(timeout);
    }
}

fn guessed(world: &World) -> String {
    let has = |path: &str| world.repo.join(path).exists();
    let known = [("package.json", "npm test"), ("Rakefile", "rake test")];
    known.iter().find(|(file, _)| has(file)).unwrap().1.to_owned()
}

const PYTHON: &str = "def double(n):\n    return n * 2\n\n\ndef triple(n):\n    return n * 4\n";
const UNITTEST: &str = r#"import os, unittest
from shop import double, triple

class Shop(unittest.TestCase):
    def test_doubles(self):
        """It doubles. ... FAIL"""
        with open(os.environ.get("COUNTER", os.devnull), "a") as file:
            print(file=file)
        self.assertEqual(double(2), 4)

    def test_triples(self):
        for n in (1, 2):
            with self.subTest(n=n):
                self.assertEqual(triple(n), n + n + n)

    @unittest.skip("later")
    def test_later(self):
        pass
"#;

fn python(command: &'static str, doubles: &'static str, triples: &'static str) -> Sample {
    let makefile = "quiet:\n\tPYTHONPATH=. python3 -m unittest -q -f\n";
    let files = vec![("shop.py", PYTHON), ("test_shop.py", UNITTEST), ("Makefile", makefile)];
    Sample {
        files,
        command: Some(command),
        source: "shop.py",
        endless: "* max(iter(int, 1))",
        doubles,
        triples,
        hangs: None,
    }
}

#[test]
fn pytest() {
    let sample = python("pytest -x", "test_shop.py::Shop::test_doubles", "test_shop.py::Shop::test_triples");
    sample.works("landlock", "10s");
    sample.runs_only_a_test_with_a_shortened_name_again();
}

#[test]
fn a_quiet_unittest_behind_make() {
    let sample = python("make quiet", "test_shop.Shop.test_doubles", "test_shop.Shop.test_triples");
    sample.works("landlock", "5s");
    sample.runs_only_a_test_with_a_shortened_name_again();
}

#[test]
fn pytest_with_its_plugins_turned_off() {
    let sample = python("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest", "", "test_shop.py::Shop::test_triples");
    let world = sample.world();
    world.spoil("test_shop.py", "with self.subTest(n=n):", "if n:");
    let result = world.run(&sample.team(&[("* 4", "* 3")], "landlock")).exits(0).json();
    assert_eq!(result["turned_green"], json!([sample.triples]));
}

#[test]
fn cargo_with_a_toolchain_flag_and_a_test_whose_child_prints() {
    let tests = r#"#[test]
fn doubles() {
    std::process::Command::new("sh").args(["-c", "printf FAILED; echo >> ${COUNTER:-/dev/null}"]).status().unwrap();
    assert_eq!(shop::double(2), 4);
}
#[test]
fn triples() { assert_eq!(shop::triple(2), 6); }
#[test]
#[ignore]
fn later() {}
"#;
    let files = vec![
        (
            "Cargo.toml",
            "[package]\nname = \"shop\"\nedition = \"2021\"\n[lib]\ndoctest = false\ntest = false\n[workspace]\n",
        ),
        ("src/lib.rs", "pub fn double(n: u32) -> u32 { n * 2 }\npub fn triple(n: u32) -> u32 { n * 4 }\n"),
        ("tests/sums.rs", tests),
    ];
    let command = "cargo +$(rustup show active-toolchain | cut -d' ' -f1) --color never test -q";
    let (endless, doubles, triples) = ("* { while std::hint::black_box(true) {} 1 }", "sums::doubles", "sums::triples");
    Sample { files, command: Some(command), source: "src/lib.rs", endless, doubles, triples, hangs: None }
        .works("landlock", "12s");
}

#[test]
#[ignore = "needs Go and bubblewrap"]
fn a_quiet_go_test_in_another_folder_with_a_list_of_packages() {
    let tests = r#"package shop
import ("os"; "testing")
func TestDoubles(t *testing.T) {
    if file, err := os.OpenFile(os.Getenv("COUNTER"), os.O_APPEND|os.O_WRONLY, 0); err == nil { file.WriteString("\n") }
    if Double(2) != 4 { t.Fatal("\"wrong\" <a&b>\\") }
}
func TestTriples(t *testing.T) { if Triple(2) != 6 { t.Fatal("wrong") } }
func TestLater(t *testing.T) { t.Skip() }
"#;
    let files = vec![
        ("app/go.mod", "module shop\ngo 1.19\n"),
        (
            "app/shop.go",
            "package shop\nfunc Double(n int) int { return n * 2 }\nfunc Triple(n int) int { return n * 4 }\n",
        ),
        ("app/shop_test.go", tests),
    ];
    let command = "cd app && go test -failfast $(go list ./... | grep -v vendor)";
    let (endless, doubles, triples) = ("* func() int { for {} }()", "shop.TestDoubles", "shop.TestTriples");
    Sample { files, command: Some(command), source: "app/shop.go", endless, doubles, triples, hangs: None }
        .works("bubblewrap", "20s");
}

const SCRIPT: &str = "exports.double = (n) => n * 2;\nexports.triple = (n) => n * 4;\n";

/// `head` brings in `describe` and `it`, where they aren't global.
fn javascript(manifest: &'static str, head: &str, doubles: &'static str, triples: &'static str) -> Sample {
    let tests = r#"
const assert = require("node:assert"), { double, triple } = require("../shop.js");
describe("shop", () => {
  it("doubles (a+b)", () => {
    require("node:fs").appendFileSync(process.env.COUNTER ?? "/dev/null", "\n");
    assert.equal(double(2), 4);
  });
  it("triples", () => assert.equal(triple(2), 6));
  it.skip("later", () => {});
});
"#;
    let files =
        vec![("package.json", manifest), ("shop.js", SCRIPT), ("test/shop.test.js", &*format!("{head}{tests}").leak())];
    Sample {
        files,
        command: None,
        source: "shop.js",
        endless: "* (() => { for (;;); })()",
        doubles,
        triples,
        hangs: None,
    }
}

#[test]
fn nodes_own_runner_behind_npm() {
    let head = "const { describe, it } = require('node:test'); describe('empty', () => {});";
    for manifest in
        [r#"{ "scripts": { "test": "node --test" } }"#, r#"{ "scripts": { "test": "node test/shop.test.js" } }"#]
    {
        javascript(manifest, head, "shop > doubles (a+b)", "shop > triples").is_judged_test_by_test("landlock");
    }
    let sample =
        javascript(r#"{ "scripts": { "test": "node --test" } }"#, head, "shop > doubles (a+b)", "shop > triples");
    sample.stops_a_break_and_runs_only_it_again();
    sample.runs_only_a_test_with_a_shortened_name_again();
    Sample { hangs: Some("test/shop.test.js"), ..sample }.names_what_hangs("8s");
}

const DOUBLES: &str = "test/shop.test.js > shop > doubles (a+b)";
const TRIPLES: &str = "test/shop.test.js > shop > triples";

#[test]
#[ignore = "needs Jest and bubblewrap"]
fn jest_behind_npm() {
    let manifest = r#"{ "scripts": { "test": "NODE_OPTIONS=--no-warnings jest --bail" }, "devDependencies": {} }"#;
    let sample = javascript(manifest, "", DOUBLES, TRIPLES);
    sample.works("bubblewrap", "15s");
    sample.is_judged_test_by_test("landlock");
}

#[test]
#[ignore = "needs Vitest and bubblewrap"]
fn vitest_behind_npm() {
    let manifest = r#"{ "scripts": { "test": "vitest --globals --bail 1" }, "devDependencies": {} }"#;
    let sample = Sample { hangs: Some("test/shop.test.js"), ..javascript(manifest, "", DOUBLES, TRIPLES) };
    sample.works("bubblewrap", "15s");
    sample.is_judged_test_by_test("landlock");
}

#[test]
#[ignore = "needs Mocha and bubblewrap"]
fn mocha_behind_npm_with_a_reporter_of_its_own() {
    let manifest = r#"{ "scripts": { "test": "mocha --bail --reporter tap" }, "devDependencies": {} }"#;
    let sample = javascript(manifest, "", DOUBLES, TRIPLES);
    sample.works("bubblewrap", "10s");
    sample.is_judged_test_by_test("landlock");
    sample.runs_only_this_test_again(r"triples\nin two lines");
    sample.runs_only_this_test_again(r"triples\n");
    sample.runs_only_a_test_with_a_shortened_name_again();
}

#[test]
#[ignore = "needs Jest, Vitest and Mocha"]
fn writing_a_module_that_the_tests_could_not_load_lands() {
    let head = "const { describe, it } = require('node:test');";
    for (head, command) in [
        ("", "jest"),
        ("", "mocha"),
        ("", "vitest --globals"),
        ("", "REMIT_OWN_REPORT=1 vitest --globals --reporter=junit"),
        ("", "REMIT_OWN_REPORT=1 vitest --globals --reporter=tap"),
        (head, "node --test"),
        (head, "env -u REMIT_REPORTS node --test --test-reporter=junit"),
        (head, "env -u REMIT_REPORTS node --test --test-reporter=tap"),
    ] {
        let world = javascript(r#"{ "devDependencies": {} }"#, head, "", "").world();
        world.git(&["rm", "-q", "shop.js"]);
        world.spoil("test/shop.test.js", "it.skip(", "void (");
        let team = checked_by(command, json!([["write", "shop.js", SCRIPT.replace("* 4", "* 3")]]));
        let result = world.run(&team.with("checks.tests.retries", 0)).exits(0).json();
        assert_eq!((&result["checks"][0]["passed"], list(&result["turned_green"]).len()), (&json!(2), 2), "{command}");
    }
}

#[test]
#[ignore = "needs Ruby"]
fn minitest_behind_rake() {
    let tests = r#"require "minitest/autorun"
require "shop"
describe "shop" do
  it "doubles" do
    File.write(ENV.fetch("COUNTER", File::NULL), "\n", mode: "a")
    assert_equal 4, double(2)
  end
  it("triples") { assert_equal 6, triple(2) }
  it("comes later") { skip }
end
"#;
    let files = vec![
        ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new { |task| task.pattern = 'test/*_test.rb' }\n"),
        ("lib/shop.rb", "def double(n) = n * 2\ndef triple(n) = n * 4\n"),
        ("test/shop_test.rb", tests),
    ];
    let sample = Sample {
        files,
        command: None,
        source: "lib/shop.rb",
        endless: "* sleep",
        doubles: "shop#doubles",
        triples: "shop#triples",
        hangs: None,
    };
    sample.works("landlock", "8s");
    sample.runs_only_a_test_with_a_shortened_name_again();

    // A spec's number is its place, and one put before the others renames none.
    let world = sample.world();
    let first =
        json!(["replace", "test/shop_test.rb", "  it \"doubles\"", "  it(\"is new\") { pass }\n  it \"doubles\""]);
    world.run(&checked_by("rake test", json!([first, ["replace", "lib/shop.rb", "* 4", "* 3"]]))).exits(0);
}

#[test]
#[ignore = "needs CMake"]
fn ctest_in_a_cmake_project() {
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(shop C)\nenable_testing()\nadd_executable(check shop.c tests/check.c)\n\
        foreach(name doubles triples later)\nadd_test(NAME ${name} COMMAND check ${name})\nendforeach()\n\
        set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 77)\n";
    let check = r#"#include <stdlib.h>
int twice(int), thrice(int);
int main(int count, char **words) {
    if (*words[1] == 'd') return system("echo >> ${COUNTER:-/dev/null}") || twice(2) != 4;
    return *words[1] == 't' ? thrice(2) != 6 : 77;
}
"#;
    let files = vec![
        ("CMakeLists.txt", lists),
        ("shop.c", "int twice(int n) { return n * 2; }\nint thrice(int n) { return n * 4; }\n"),
        ("tests/check.c", check),
    ];
    let sample = Sample {
        files,
        command: None,
        source: "shop.c",
        endless: "* ({ for (;;); 1; })",
        doubles: "doubles",
        triples: "triples",
        hangs: None,
    };
    sample.is_judged_test_by_test("landlock");
    sample.stops_a_break_and_runs_only_it_again();
    // This starts it by its whole path.
    Sample { command: Some("cmake -B build && make -C build all test"), ..sample }.names_what_hangs("15s");
}

const JAVA: &str =
    "class Shop {\n  static int twice(int n) { return n * 2; }\n  static int thrice(int n) { return n * 4; }\n}\n";

#[test]
#[ignore = "needs Maven, Debian's jars and bubblewrap"]
fn maven_with_the_users_own_repository() {
    let version = |artifact: &str| {
        let versions = std::fs::read_dir(format!("/usr/share/maven-repo/org/apache/maven/plugins/{artifact}")).unwrap();
        versions.map(|version| version.unwrap().file_name().into_string().unwrap()).max().unwrap()
    };
    let plugins: String = ["resources", "compiler", "surefire"]
        .map(|name| format!("maven-{name}-plugin"))
        .map(|name| format!("<plugin><artifactId>{name}</artifactId><version>{}</version></plugin>", version(&name)))
        .concat();
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>\
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>\
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
        <build><plugins>{plugins}</plugins></build></project>"
    );
    let tests = "import org.junit.*;\npublic class ShopTest {\n  @Test public void doubles() { Assert.assertEquals(4, Shop.twice(2)); }\n  \
        @Test public void triples() { Assert.assertEquals(6, Shop.thrice(2)); }\n  @Ignore @Test public void later() {}\n}\n";
    for kind in ["bubblewrap", "landlock"] {
        let mut world =
            World::new(&[("pom.xml", &pom), ("src/main/java/Shop.java", JAVA), ("src/test/java/ShopTest.java", tests)]);
        std::fs::create_dir_all(world.path("user/.m2")).unwrap();
        std::os::unix::fs::symlink("/usr/share/maven-repo", world.path("user/.m2/repository")).unwrap();
        world.env.push(("HOME".into(), world.path("user")));
        let team = |edit: [&str; 2]| {
            checked_by("mvn test", json!([["replace", "src/main/java/Shop.java", edit[0], edit[1]]]))
                .with("checks.tests.retries", 1)
                .with("sandbox.kind", kind)
        };
        let result = world.run(&team(["* 4", "* 3"])).exits(0).json();
        assert_eq!(json!([result["turned_green"], result["checks"][0]["skipped"]]), json!([["ShopTest::triples"], 1]));
        if kind == "landlock" {
            world.run(&team(["* 2", "* 5"])).exits(1).says("these no longer pass: `ShopTest::doubles`");
        }
    }
}

/// Gradle needs a download to run, so a script writes what it would.
#[test]
fn gradles_reports_are_found_in_every_module() {
    let gradlew = r#"#!/bin/sh
. ./shop.sh
report() {
    mkdir -p "$1/build/test-results/test"
    [ "$3" = "$4" ] || { failure='<failure message="no" type="AssertionError"/>'; status=1; }
    echo "<?xml version='1.0' encoding='UTF-8'?><testsuite name='$1.Test' tests='1'><properties/>
        <testcase name='$2()' classname='$1.Test' time='0.01'>$failure</testcase><system-out><![CDATA[]]></system-out>
        </testsuite>" > "$1/build/test-results/test/TEST-$1.Test.xml"
    failure=
}
report core triples "$(triple 2)" 6
case " $* " in *" --continue "*) ;; *) [ -z "$status" ] || exit 1 ;; esac
report app doubles "$(double 2)" 4
exit ${status:-0}
"#;
    let world = shop();
    world.put_script("gradlew", gradlew);
    world.put("settings.gradle", "");
    world.put("old/build/test-results/test/TEST-Old.xml", "<testsuite><testcase name='stale'/></testsuite>");
    world.commit();
    let result =
        world.remit(&["run", "triple() is wrong", "--json"]).exits(0).says("./gradlew test: 1 pass, 1 fail").json();
    assert_eq!(result["turned_green"], json!(["core.Test::triples()"]));
}

#[test]
fn every_runner_in_a_line_counts_and_none_that_a_test_starts() {
    let nested = r#"import subprocess, sys
def test_runs_others(tmp_path):
    (tmp_path / "test_inner.py").write_text("import unittest\nclass T(unittest.TestCase):\n    def test_no(self):\n        assert 0\n")
    for runner in ("pytest", "unittest"):
        assert subprocess.run([sys.executable, "-m", runner], cwd=tmp_path).returncode == 1
"#;
    let world = shop();
    world.put("one/test_one.py", nested);
    world.put("two/test_two.py", "def test_two():\n    pass\n");
    world.commit();
    let line = "echo pip install pytest && python -m pytest one && pytest two && sh tests/run.sh";
    let result = world.run(&checked_by(line, json!([fix_shop()]))).exits(0).json();
    assert_eq!(json!([result["checks"][0]["passed"], result["turned_green"]]), json!([4, ["tests/triple.t"]]));
}

#[test]
fn a_program_that_is_only_told_of_pytest_need_not_report() {
    let world = World::new(&[]);
    world.put_script("tox", "#!/bin/sh\nexit 0\n");
    world.commit();
    let result = world.run(&checked_by("./tox -e pytest", json!([["write", "a", ""]]))).exits(0).json();
    assert_eq!(result["checks"][0]["by_test"], false);
}

#[test]
fn an_excused_failure_hides_no_later_test() {
    let tests = "import shop\ndef test_a_old():\n    assert 0\ndef test_b():\n    assert shop.double(2) == 4\n";
    let world = World::new(&[("shop.py", PYTHON), ("test_shop.py", tests)]);
    let team = checked_by("pytest -x", json!([["replace", "shop.py", "* 2", "* 5"]]));
    world
        .run(&team.with("checks.tests.known-failing", json!(["test_a_old"])))
        .exits(1)
        .says("no longer pass: `test_shop.py::test_b`");
}

#[test]
fn the_guess_finds_unittest_files_in_folders_that_are_not_packages() {
    let empty = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        pass\n";
    let world = World::new(&[("shop.py", PYTHON), ("tests/test_top.py", empty), ("tests/unit/test_shop.py", UNITTEST)]);
    let result = world.remit(&["run", "triple() is wrong", "--json"]).exits(0).json();
    assert_eq!(result["turned_green"], json!(["test_shop.Shop.test_triples"]));
}

#[test]
fn a_name_with_a_random_value_or_a_place_in_a_list_is_the_same_test() {
    let tests = r#"import pytest, tempfile, uuid, shop
@pytest.mark.parametrize("label", [uuid.uuid4().hex, uuid.uuid4().hex, repr(object()), tempfile.mkdtemp()][shop.FIRST:])
def test_label(label):
    assert shop.double(2) == 4
@pytest.mark.parametrize("n, items", [(n, [n]) for n in shop.SIZES])
def test_sum(n, items):
    assert sum(items) == n
"#;
    let world = World::new(&[("shop.py", &format!("FIRST = 0\nSIZES = [10, 30]\n{PYTHON}")), ("test_shop.py", tests)]);
    let run = |old: &str, new: &str| {
        world.run(&checked_by("pytest", json!([["replace", "shop.py", old, new]])).with("checks.tests.retries", 1))
    };
    assert_eq!(run("10, 30", "10, 20, 30").exits(0).json()["checks"][0]["passed"], 7);
    run("FIRST = 0", "FIRST = 1").exits(3).says("the code now skips or lacks them: `test_shop.py::test_label[*] (#2)`");
    run("* 2", "* 5").exits(1).says("these no longer pass: `test_shop.py::test_label[");
}

#[test]
fn a_report_can_be_a_folder_or_a_pattern() {
    let write = "mkdir -p out/deep; echo x > out/notes.txt; for n in a deep/b; do echo \"<testsuite><testcase name='$n'/></testsuite>\" > out/$n.xml; done";
    for report in ["out", "out/**/*.xml", "out/{a,deep/b}.xml"] {
        let team = checked_by(write, json!([["write", "a", ""]])).with("checks.tests.report", report);
        assert_eq!(World::new(&[]).run(&team).exits(0).json()["checks"][0]["passed"], 2, "{report}");
    }
}

//! What a team protects and freezes where its file doesn't say.

/// Tests and their data.
pub const PROTECT: &[&str] = &[
    "tests", "test", "__tests__", "spec", "testdata", "fixtures", "__fixtures__", "__snapshots__", "snapshots", "__mocks__",
    "test_*.py", "*_test.py", "tests.py", "test.py",
    "*.test.*", "*.spec.*", "*_test.{js,mjs,cjs,ts}", "*-test.{js,mjs,cjs,ts}", "test-*.{js,mjs,cjs,ts}", "test.{js,mjs,cjs,ts}",
    "tests.rs", "*_test.rs", "*_tests.rs", "*.snap", "*_test.go", "*.golden",
];

/// What decides how tests are found, built and run, and files that could stand in for a runner.
pub const FREEZE: &[&str] = &[
    "remit.toml", "Makefile", "GNUmakefile", "*.mk", "justfile", ".github", ".gitlab-ci.yml", ".gitmodules", ".gitattributes",
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "noxfile.py",
    "sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "*.dist-info", "*.egg-info", ".python-version", ".venv", "venv",
    "/{pytest,_pytest,pluggy,unittest}", "/{pytest,_pytest,pluggy,unittest}.*",
    "package.json", ".npmrc", "node_modules", "{jest,vitest,vite,babel}.config.*", "{jest,vitest}.{setup,workspace}.*", ".mocharc*", ".babelrc", "tsconfig*.json",
    "Cargo.toml", "build.rs", ".cargo", "rust-toolchain", "rust-toolchain.toml", "nextest.toml",
    "go.mod", "go.work",
];

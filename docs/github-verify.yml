# Passes only if a pull request is exactly what signed runs made, under the policy. Make `verify` a required check.
# Set the variable REMIT_ARCHIVE to where you keep what `make dist` made.
name: remit verify
# This trigger runs the base branch's copy of the workflow. The pull request is only read, and none of its code runs.
on: pull_request_target
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          fetch-depth: 0
      - name: Install Remit
        env:
          ARCHIVE: ${{ vars.REMIT_ARCHIVE }}
        run: |
          curl -fsSL "$ARCHIVE" | tar -xz --strip-components=1 -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP" >> "$GITHUB_PATH"
      - name: Verify the branch
        env:
          COMMIT: ${{ github.event.pull_request.head.sha }}
        run: |
          # With a pattern, the fetch succeeds even before there are any notes.
          git fetch origin "$COMMIT" 'refs/notes/*:refs/notes/*'
          remit verify "$COMMIT" --base HEAD --key .github/remit/host.pub --policy .github/remit/policy.toml

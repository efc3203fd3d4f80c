# Label an issue `remit` to get a pull request. Set the variable REMIT_ARCHIVE to where you keep what
# `make dist` made, and commit a remit.toml that names a model.
name: remit
on:
  issues:
    types: [labeled]
permissions:
  contents: write
  pull-requests: write
jobs:
  ticket:
    if: github.event.label.name == 'remit'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Install Remit
        env:
          ARCHIVE: ${{ vars.REMIT_ARCHIVE }}
        run: |
          curl -fsSL "$ARCHIVE" | tar -xz --strip-components=1 -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP" >> "$GITHUB_PATH"
      # Install your project's dependencies here: its tests get no network.
      - name: Do the ticket
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          # Through variables, so that an issue's text is never read as shell.
          TITLE: ${{ github.event.issue.title }}
          BODY: ${{ github.event.issue.body }}
        run: |
          printf '%s\n\n%s\n' "$TITLE" "$BODY" > "$RUNNER_TEMP/goal"
          remit run --goal-file "$RUNNER_TEMP/goal" --team-from HEAD --budget 5M --json > "$RUNNER_TEMP/result"
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch=$(jq -r '.branch // empty' "$RUNNER_TEMP/result")
          if [ -n "$branch" ]; then
            git push origin "$branch"
            gh pr create --head "$branch" --fill
          fi
      - if: always()
        run: remit report last -o "$RUNNER_TEMP/report.html"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/report.html

# Label an issue `remit` to get a signed pull request. If the run waits for a person, it is kept as the artifact `run`:
# answer it with `remit answer --output`, and start this workflow by hand with that answer.
#
# Set the variable REMIT_ARCHIVE to where you keep what `make dist` made, and the secret REMIT_SIGN_KEY to the host's
# private key. Commit a remit.toml that names a model, and the two files under .github/remit that operators.md describes.
# Set the secret PULL_REQUEST_TOKEN to a token of an app or a user that may read the contents and write pull requests.
name: remit
on:
  issues:
    types: [labeled]
  workflow_dispatch:
    inputs:
      waiting:
        description: The number in the address of the workflow run that waits
        required: true
      answer:
        description: The content of the signed answer; leave it empty to only ask a required verifier again
permissions:
  actions: read
  contents: write
jobs:
  ticket:
    if: github.event.label.name == 'remit' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    env:
      REMIT_POLICY: .github/remit/policy.toml
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install Remit
        env:
          ARCHIVE: ${{ vars.REMIT_ARCHIVE }}
        run: |
          curl -fsSL "$ARCHIVE" | tar -xz --strip-components=1 -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP" >> "$GITHUB_PATH"
      # Install your project's dependencies here: its tests get no network.
      - if: github.event_name == 'workflow_dispatch'
        uses: actions/download-artifact@v4
        with:
          name: run
          run-id: ${{ inputs.waiting }}
          github-token: ${{ github.token }}
          path: ${{ runner.temp }}
      - name: Do the ticket, or go on with it
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SIGN_KEY: ${{ secrets.REMIT_SIGN_KEY }}
          # Through variables, so that an issue's text is never read as shell.
          TITLE: ${{ github.event.issue.title }}
          BODY: ${{ github.event.issue.body }}
          ANSWER: ${{ inputs.answer }}
        run: |
          key=~/.ssh/remit-host
          mkdir -p ~/.ssh && (umask 077 && printf '%s\n' "$SIGN_KEY" > "$key")
          if [ "$GITHUB_EVENT_NAME" = workflow_dispatch ]; then
            remit import "$RUNNER_TEMP/run.remit" --key .github/remit/host.pub
            [ -z "$ANSWER" ] || remit answer last --signed <(printf '%s' "$ANSWER")
            command=(resume last)
          else
            printf '%s\n\n%s\n' "$TITLE" "$BODY" > "$RUNNER_TEMP/goal"
            command=(run --goal-file "$RUNNER_TEMP/goal" --team-from HEAD --budget 5M)
          fi
          status=0
          remit "${command[@]}" --sign-key "$key" --json > "$RUNNER_TEMP/result" || status=$?
          # A run that failed is exported too, so that `remit run --from` can carry its work on.
          remit export last -o "$RUNNER_TEMP/run.remit" --sign-key "$key"
          if [ "$status" = 3 ]; then
            remit answer last || true
            echo "To answer, import the artifact, add --output FILE, and start this workflow with that file's content."
          else
            exit "$status"
          fi
      - name: Open a pull request
        env:
          # A pull request that the workflow's own token opens starts no other workflow, and so wouldn't be verified.
          GH_TOKEN: ${{ secrets.PULL_REQUEST_TOKEN }}
        run: |
          branch=$(jq -r '.branch // empty' "$RUNNER_TEMP/result")
          if [ -n "$branch" ]; then
            if git fetch origin +refs/notes/remit:refs/notes/theirs; then
              git -c user.name=Remit -c user.email=remit@localhost notes --ref remit merge theirs
            fi
            git push --atomic origin "$branch" refs/notes/remit
            gh pr create --head "$branch" --fill
          fi
      - if: always()
        run: remit report last -o "$RUNNER_TEMP/report.html"
      # Whoever can download this can read the repository's files in it.
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: run
          path: |
            ${{ runner.temp }}/report.html
            ${{ runner.temp }}/run.remit
